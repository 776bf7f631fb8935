"""From weighted points of any width to centres. Nothing here knows of images or colour."""
