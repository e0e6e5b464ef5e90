"""Discrete Bayesian networks as reviewed, tested text."""
