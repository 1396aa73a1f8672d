"""From scores to lists. Items are positions here, never ids."""
