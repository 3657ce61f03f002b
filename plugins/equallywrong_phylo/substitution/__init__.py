"""Substitution models, their names, and rates across sites and partitions."""
