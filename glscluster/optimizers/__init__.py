"""Population searches over a box. Nothing here knows of images."""
