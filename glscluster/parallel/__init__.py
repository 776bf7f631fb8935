"""Threads, processes, Dask, memory and progress. Nothing here knows what the work is."""
