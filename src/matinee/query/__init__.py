"""From what a person asks with (ids, titles, conditions, histories) to positions."""
