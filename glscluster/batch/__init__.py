"""Many images into one folder. Nothing here knows a task by name."""
