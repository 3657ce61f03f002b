"""Papers' tables and figures, beside the computed values."""
