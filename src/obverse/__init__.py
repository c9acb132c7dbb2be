"""Naive Bayes, logistic regression and their blend."""
