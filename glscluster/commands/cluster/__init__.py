"""`cluster`: the k colours that describe an image with least error."""
