"""Content-based models, which also score cold-start items."""
