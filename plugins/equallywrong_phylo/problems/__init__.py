"""The registered problems."""
