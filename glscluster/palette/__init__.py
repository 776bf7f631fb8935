"""Palettes: fitting one to an image or a folder, and the files that hold one."""
