"""Item-to-item linear models: a score is `profile(history) @ weights`."""
