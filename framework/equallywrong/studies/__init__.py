"""Many conditions at once: read from a file, spread over workers, stored and resumed."""
