"""The model that challenges another."""

from attrs import evolve

from .model_names import parse_model
from .models import Substitution


def richer_model(model: Substitution) -> Substitution:
    """The same object, if we have none that is richer."""
    return (
        evolve(parse_model("GTR+I+G4", "nucleotide"), counted=model.counted)
        if model.alphabet == "nucleotide"
        else model
    )
