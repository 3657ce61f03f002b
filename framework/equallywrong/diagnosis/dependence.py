"""What the independent unit was, what dependence cost, and which groups carry a lead."""

import math
from typing import Literal

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.fitted.likelihood_ratios import IMPOSSIBLE
from equallywrong.methods.sampling_unit import SamplingUnits

_NEUTRAL = 0.01
"""A group with a smaller lead favours neither side."""


@frozen
class GroupLead:
    """One group's observations, and their log-likelihood ratio of the leader to its rival."""

    name: str
    size: int
    lead: float
    decisive: bool = True
    """False if it cannot bear on the choice, as a gene that lacks the taxa in question."""


@frozen
class Dependence:
    """How a comparison of two models allowed for dependence between observations.

    Attributes
    ----------
    basis : {"groups", "order", "independent"}
        Whether it was measured between groups, along the order of the observations, or not at all.
    unit : str
        What was resampled, such as "gene" or "site".
    count : int
        How many of those there are.
    widening : float
        The factor by which dependence widened the lead's standard error; at least 1.
    group_noun : str
        What a group is called.
    groups : tuple of GroupLead
        Each group's `name`, `size`, `lead` and whether it is `decisive`, in the order of the input.
    favouring, opposing : int
        How many decisive groups favour the leader, and its rival.
    carried_by : tuple of str
        The fewest groups without which the lead is gone, largest first; none if there is no lead.
    """

    basis: Literal["groups", "order", "independent"]
    unit: str
    count: int
    widening: float = 1.0
    group_noun: str = "group"
    groups: tuple[GroupLead, ...] = ()
    favouring: int = 0
    opposing: int = 0
    carried_by: tuple[str, ...] = ()


def dependence_of(
    fitted: FittedModels,
    leader: int,
    rival: int,
    unit: str = "observation",
    decisive: Array | None = None,
) -> Dependence:
    """Measure the dependence in one model's lead over another, on one data set.

    Parameters
    ----------
    fitted : FittedModels
        Of one data set.
    leader, rival : int
        The two models' places.
    unit : str
        What an observation is called.
    decisive : array of bool, optional
        The groups that can bear on the choice; by default all. Others count for neither side.

    Returns
    -------
    Dependence

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.extending import Analysis, Design, dependence_of
    >>> coins, tosses = ew.experiment("fair-coin"), [1] * 60 + [0] * 40
    >>> design = Design(rows=tosses).labelled([i // 10 for i in range(100)])
    >>> fitted = Analysis(coins.models, coins.weights, ew.Batch.of(tosses), design=design)
    >>> found = dependence_of(fitted, 1, 0)
    >>> found.count, found.favouring, found.opposing
    (10, 6, 4)
    """
    n, design = round(fitted.batch.n[0]), fitted.design
    if design is None:
        return Dependence("independent", unit, n)
    widening = math.sqrt(SamplingUnits(fitted).variance_against(leader).design_effect[0, rival])
    if design.groups is None:
        return Dependence("order", unit, n, widening)
    pointwise, names = fitted.ratios.pointwise[0], design.group_names
    leads = np.bincount(design.groups, (pointwise[:, leader] - pointwise[:, rival])[design.rows])
    decisive = np.ones(len(names), dtype=bool) if decisive is None else decisive
    shown = np.where(leads < -IMPOSSIBLE / 10, leads, np.inf).tolist()
    return Dependence(
        "groups" if design.by_group else "order",
        design.group_noun if design.by_group else unit,
        len(names) if design.by_group else n,
        widening,
        design.group_noun,
        tuple(map(GroupLead, names, np.bincount(design.groups).tolist(), shown, decisive.tolist())),
        int((leads[decisive] > _NEUTRAL).sum()),
        int((leads[decisive] < -_NEUTRAL).sum()),
        tuple(names[g] for g in _carrying(leads, fitted.ratios.error[0])),
    )


def _carrying(leads: Array, error: float) -> Array:
    order = np.argsort(-leads, kind="stable")
    left = leads.sum() - np.r_[0, leads[order].cumsum()]
    return np.asarray(order[: np.argmax(left <= error)])
