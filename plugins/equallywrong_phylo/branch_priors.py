"""Priors on branch lengths, as users name them."""

import math

import numpy as np
from attrs import field, frozen

from equallywrong import Array, Exponential, InputError, Prior, Setting, Uniform
from equallywrong.extending import unknown

GAMMA_DIRICHLET = "gamma-dirichlet"
DEFAULT_BRANCH_PRIOR = GAMMA_DIRICHLET
"""For the analysis of a user's alignment."""
PROBLEM_BRANCH_PRIOR = "exponential:0.1"
"""For simulated problems, as in Yang and Zhu (2018)."""

_TYPICAL_BRANCH = Exponential(0.1)


@frozen
class GammaDirichlet:
    """MrBayes's default prior on a set of branch lengths (Rannala, Zhu and Yang 2012).

    The tree length is exponential with this `mean`, and the branches' proportions of it are flat
    Dirichlet. That is a joint prior, which this object only marks each branch as belonging to. As
    the `Prior` of one branch it gives a fit its bounds and typical lengths to start from. Marginal
    likelihoods need `analysis_of_trees`.
    """

    mean: float = 10.0
    low: float = field(default=0.0, init=False, repr=False)
    high: float = field(default=math.inf, init=False, repr=False)

    def log_density(self, x: Array) -> Array:
        return _TYPICAL_BRANCH.log_density(x)

    def quantile(self, u: Array) -> Array:
        return _TYPICAL_BRANCH.quantile(u)


def parse_branch_prior(text: str) -> Prior:
    """The prior that `gamma-dirichlet[:MEAN]`, `exponential:MEAN` or `uniform:UPPER` names."""
    kind, colon, number = text.partition(":")
    kind = kind.strip().lower()
    if kind == GAMMA_DIRICHLET and not colon:
        return GammaDirichlet()
    if kind not in (GAMMA_DIRICHLET, "exponential", "uniform"):
        raise unknown("branch prior", text, [GAMMA_DIRICHLET, "exponential:MEAN", "uniform:UPPER"])
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not 1e-6 <= value <= 1000:
        raise InputError(f"The branch prior {text!r} needs a number from 1e-6 to 1000 after ':'.")
    if kind == GAMMA_DIRICHLET:
        return GammaDirichlet(value)
    return Exponential(value) if kind == "exponential" else Uniform(0, value)


def parse_independent_prior(text: str, **true_lengths: float) -> Prior:
    """The prior on each branch that `exponential:MEAN` or `uniform:UPPER` names.

    Any `true_lengths`, by the names of their settings, must lie within it.
    """
    prior = parse_branch_prior(text)
    if isinstance(prior, GammaDirichlet):
        raise InputError(
            f"The prior {GAMMA_DIRICHLET!r} is only for `trees`. A simulated problem needs "
            "independent priors on its branches: exponential:MEAN or uniform:UPPER."
        )
    for name, length in true_lengths.items():
        if length > prior.high:
            raise InputError(f"{name}={length:g} is longer than its prior allows, {prior.high:g}.")
    return prior


def prior_name(prior: Prior) -> str:
    """The standard spelling of a prior that `parse_branch_prior` gave."""
    if isinstance(prior, GammaDirichlet):
        return GAMMA_DIRICHLET + f":{prior.mean:.12g}" * (prior != GammaDirichlet())
    if isinstance(prior, Exponential):
        return f"exponential:{prior.mean:.12g}"
    return f"uniform:{prior.high:.12g}"


def prior_setting(name: str, default: str, subject: str) -> Setting:
    doc = f"The prior on {subject}: exponential:MEAN or uniform:UPPER."
    return Setting(name, default, doc, typical=("exponential:0.1", "exponential:1", "uniform:2"))
