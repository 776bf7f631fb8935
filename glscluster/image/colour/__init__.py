"""What samples mean: their scale, colour spaces and profiles, and how to show them."""
