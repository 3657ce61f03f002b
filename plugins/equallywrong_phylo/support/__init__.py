"""Support for users' candidate trees, and for the clades of one tree."""
