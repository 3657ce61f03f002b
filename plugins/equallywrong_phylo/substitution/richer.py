"""The models that may challenge another."""

from attrs import evolve

from .matrices import published_profiles
from .models import Substitution

PROFILES = 20, 60
"""Fewer leave much of the attraction between long branches."""
_RATES = 4


def with_free_rates(model: Substitution) -> Substitution:
    """GTR+R4 for nucleotides, unless the model is already as rich. Any other is left as it is."""
    if model.alphabet != "nucleotide" or (model.matrix == "GTR" and model.free_rates >= _RATES):
        return model
    return evolve(_plain(model), matrix="GTR", frequencies="free", free_rates=_RATES)


def with_profiles(model: Substitution, profiles: int, *, poisson: bool) -> Substitution:
    """A protein model's mixture with the data's own frequencies, at provisional weights.

    Exchangeabilities that were estimated without profiles partly stand in for them, so equal ones
    can fit better.
    """
    weights = published_profiles(profiles)[0]
    return evolve(
        _plain(model),
        matrix="Poisson" if poisson else model.matrix,
        profiles=profiles,
        frequencies="counted",
        gamma=_RATES,
        fixed={"profiles": [0.5, *weights / 2]},
    )


def _plain(model: Substitution) -> Substitution:
    return evolve(model, invariant=False, classes=1, gamma=0, free_rates=0, fixed={})
