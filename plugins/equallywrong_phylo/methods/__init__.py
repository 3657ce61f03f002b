"""Measures of support that need to know a tree's branches."""
