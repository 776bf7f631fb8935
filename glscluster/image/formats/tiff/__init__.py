"""TIFF files, through tifffile. `file.py` is the reader, and the other modules serve it."""
