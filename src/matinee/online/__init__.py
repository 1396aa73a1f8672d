"""Measuring the lists that were shown, and learning from them between fits."""
