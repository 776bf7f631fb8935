"""The compiled loops of `segment`."""
