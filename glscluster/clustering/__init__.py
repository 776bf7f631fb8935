"""From weighted colours to centres: choosing k, searching, k-means and the measures."""
