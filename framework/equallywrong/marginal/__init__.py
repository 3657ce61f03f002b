"""Marginal likelihoods: the integrators, and the schedule that applies them."""
