"""Writing answers where other programs can read them."""
