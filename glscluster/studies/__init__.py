"""Many jobs at once: batches, evaluations and comparisons."""
