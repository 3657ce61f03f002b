"""Tree comparisons and audits, laid out for people."""
