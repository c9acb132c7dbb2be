"""Logistic regression: an objective, a prior, and the solvers that minimise their sum."""
