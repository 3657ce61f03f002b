"""Checking users' own trees: candidates, audits, and a fitted tree as a truth."""
