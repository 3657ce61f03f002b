"""The likelihood of any tree under the usual substitution models."""
