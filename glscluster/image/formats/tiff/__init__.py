"""TIFF files, through tifffile: `file.py` opens one, with the help of the others."""
