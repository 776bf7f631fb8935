"""What is done to one image, and the results."""
