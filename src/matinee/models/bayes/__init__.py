"""The Bayesian factorization behind `RatingModel` and `BayesianFM`.

Each user and each item has a vector of a bias and then factors, and a standardized rating is
`user[0] + item[0] + user[1:] @ item[1:]` plus noise of the user's own variance. A vector's prior mean is linear in
its features: who rated what, and the catalog's columns.
"""
