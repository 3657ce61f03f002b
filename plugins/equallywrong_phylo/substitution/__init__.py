"""Substitution models. Add a matrix in `matrices.py`; `model_names.py` parses their names."""
