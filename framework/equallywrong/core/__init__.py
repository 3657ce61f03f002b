"""Protocols, batches, priors, models, truths, problems and errors: what every layer shares."""
