"""A label map's objects: finding, splitting, measuring and outlining them. Start at `table.py`."""
