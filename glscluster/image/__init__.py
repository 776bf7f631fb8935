"""Reading images: from a file, an array or a Pillow image to the points that are clustered.

`source.py` is the way in, and takes an image through three forms:

1. An `OpenImage` (`formats/`) has read only the header. `formats/opening.py` picks its format.
2. Its `decode` gives a `Decoded` (`decoded.py`): the stored samples, and what the file declares.
3. `preparing.py` applies that and the user's options, and gives an `Image` (`image.py`): the
   included pixels as weighted points.

An image that is too large for memory goes through the last two steps a `Window` at a time.
"""
