"""`quantize`: the smallest PNG that still looks like the image."""
