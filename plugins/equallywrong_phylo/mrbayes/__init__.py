"""A MrBayes block: what its commands set, and the nearest analysis that we can run."""
