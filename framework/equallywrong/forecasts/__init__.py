"""The distribution of the posterior at any sample size."""
