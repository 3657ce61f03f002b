"""Readers of models that other programs fitted, given one by one as objects or as files."""
