"""`classify --marks`: classes that are learned from a few strokes."""
