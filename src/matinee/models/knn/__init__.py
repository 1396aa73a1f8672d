"""Neighborhood collaborative filtering: item k-NN and user k-NN."""
