"""Results laid out for people: paragraphs, tables and figures, apart from where they are shown."""
