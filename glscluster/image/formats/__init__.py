"""Image formats, a family in each file. `opening.py` tells which one a file is in."""
