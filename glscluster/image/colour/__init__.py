"""What samples mean: their scale, colour spaces and profiles, palettes, and how to show them."""
