"""Fitting trees to an alignment, and setting up their marginal likelihoods."""
