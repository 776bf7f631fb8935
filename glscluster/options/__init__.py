"""What a user can ask for, checked once. Nothing here imports NumPy, so `--help` is quick."""
