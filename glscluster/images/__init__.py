"""Image files, palettes and colour spaces."""
