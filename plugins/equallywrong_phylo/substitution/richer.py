"""The model that challenges another."""

from attrs import evolve

from .matrices import published_profiles
from .models import Substitution

_PROFILES, _RATES = 20, 4
"""Fewer profiles leave more of the attraction, and more cost more than they change."""
_OWN_PROFILE = 0.2
"""The weight of the data's own frequencies, beside the published profiles."""


def richer_model(model: Substitution) -> Substitution:
    """A profile mixture for proteins, and GTR with free rates for nucleotides.

    It is the same object if we have none that is richer.
    """
    plain = evolve(model, invariant=False, classes=1, gamma=0, free_rates=0, fixed={})
    if model.alphabet == "protein" and model.profiles < _PROFILES:
        # Fitting the weights would take ten times as long as all else.
        fixed = {"profiles": [_OWN_PROFILE, *(1 - _OWN_PROFILE) * published_profiles(_PROFILES)[0]]}
        return evolve(plain, profiles=_PROFILES, frequencies="counted", gamma=_RATES, fixed=fixed)
    if model.alphabet == "nucleotide" and (model.matrix != "GTR" or model.free_rates < _RATES):
        return evolve(plain, matrix="GTR", frequencies="free", free_rates=_RATES)
    return model
