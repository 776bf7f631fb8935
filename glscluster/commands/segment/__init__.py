"""Regions of a photograph: superpixels, what they hold, and the order in which they merge."""
