"""Substitution models. Add one in `models.py`; `model_names.py` parses their names."""
