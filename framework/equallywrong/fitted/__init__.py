"""Fitted models, which methods consume, and their sources."""
