"""Images in memory: from decoded samples to weighted points, and back to a label for each pixel."""
