"""What large-sample theory says of an experiment, computed from its densities."""
