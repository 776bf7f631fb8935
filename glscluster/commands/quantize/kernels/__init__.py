"""The compiled loops of `quantize`."""
