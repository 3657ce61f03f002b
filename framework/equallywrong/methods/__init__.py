"""Measures of support. Simulations and users' own data go through the same ones."""
