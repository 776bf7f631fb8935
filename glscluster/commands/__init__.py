"""A folder for each command. None imports from another."""
