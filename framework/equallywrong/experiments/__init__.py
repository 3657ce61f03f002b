"""The work that users ask for: simulations, forecasts, reproductions and diagnoses."""
