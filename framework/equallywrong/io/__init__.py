"""Reading users' tables, and writing files and text safely."""
