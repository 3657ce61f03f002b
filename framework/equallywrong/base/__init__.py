"""Protocols and data: the vocabulary that every other layer and every plugin shares."""
