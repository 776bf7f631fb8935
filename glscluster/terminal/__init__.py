"""Flags, printing and pipes. Nothing outside this package prints."""
