"""Classes of material: how they are found, and how a pixel is scored against them."""
