"""The Python functions, a file for each command. Their keywords mirror the options."""
