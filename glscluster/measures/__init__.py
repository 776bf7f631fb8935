"""Measures of any labelling: against the pixels, against references, and as a picture."""
