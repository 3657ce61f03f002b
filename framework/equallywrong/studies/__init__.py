"""Many conditions at once: read from a file, distributed over workers, stored and resumed."""
