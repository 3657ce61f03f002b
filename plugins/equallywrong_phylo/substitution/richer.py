"""The model that challenges another."""

from attrs import evolve

from .models import Substitution

_PROFILES, _RATES = 20, 4
"""Fewer profiles leave more of the attraction, and more cost more than they change."""


def richer_model(model: Substitution) -> Substitution:
    """A profile mixture for proteins, and GTR with free rates for nucleotides.

    It is the same object if we have none that is richer.
    """
    plain = evolve(model, invariant=False, classes=1, gamma=0, free_rates=0, fixed={})
    if model.alphabet == "protein" and model.profiles < _PROFILES:
        return evolve(plain, profiles=_PROFILES, frequencies="counted", gamma=_RATES)
    if model.alphabet == "nucleotide" and (model.matrix != "GTR" or model.free_rates < _RATES):
        return evolve(plain, matrix="GTR", frequencies="free", free_rates=_RATES)
    return model
