"""Plugins, and the names that they give to problems, methods, exhibits and commands."""
