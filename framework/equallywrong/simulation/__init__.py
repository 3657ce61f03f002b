"""Replicate data sets from a truth, and the statistics of their support."""
