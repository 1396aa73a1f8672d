"""Matrix factorization: ALS, Funk SVD and NMF."""
