"""Priors on branch lengths, as users name them."""

import numpy as np

from equallywrong import Exponential, InputError, Prior, Setting, Uniform
from equallywrong.extending import unknown

DEFAULT_BRANCH_PRIOR = "exponential:0.1"


def parse_branch_prior(text: str, **true_lengths: float) -> Prior:
    """The prior that `exponential:MEAN` or `uniform:UPPER` names.

    Any `true_lengths`, by the names of their settings, must lie within it.
    """
    kind, _, number = text.partition(":")
    kind = kind.strip().lower()
    if kind not in ("exponential", "uniform"):
        raise unknown("branch prior", text, ["exponential:MEAN", "uniform:UPPER"])
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not 1e-6 <= value <= 1000:
        raise InputError(f"The branch prior {text!r} needs a number from 1e-6 to 1000 after ':'.")
    prior: Prior = Exponential(value) if kind == "exponential" else Uniform(0, value)
    for name, length in true_lengths.items():
        if length > prior.high:
            raise InputError(f"{name}={length:g} is longer than its prior allows, {prior.high:g}.")
    return prior


def prior_setting(name: str, default: str, subject: str) -> Setting:
    doc = f"The prior on {subject}: exponential:MEAN or uniform:UPPER."
    return Setting(name, default, doc, typical=("exponential:0.1", "exponential:1", "uniform:2"))
