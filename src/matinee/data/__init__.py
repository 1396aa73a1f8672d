"""From files and frames to a `Dataset`."""
