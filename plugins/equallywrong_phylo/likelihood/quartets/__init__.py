"""Models of three and four taxa under Jukes-Cantor, which are fast enough to simulate."""
