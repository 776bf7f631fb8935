"""Compiled loops. Each is serial, free of the GIL, and writes into arrays that it is given."""
