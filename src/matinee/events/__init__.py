"""The event store: what a server was told after the fit."""
