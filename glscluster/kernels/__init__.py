"""Compiled loops. No file here imports another kernel file: numba's cache would go stale."""
