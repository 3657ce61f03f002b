"""Summaries of each model's pseudo-true fit, and of each pair with the least wrong model."""

import math
from collections.abc import Mapping

import numpy as np
from attrs import frozen

from equallywrong.asymptotics.divergences import divergence
from equallywrong.asymptotics.horizon import horizon
from equallywrong.asymptotics.limits import mean_and_error, posteriors
from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.asymptotics.prior_powers import VANISHING
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import wins
from equallywrong.core.errors import ComputationError

_DIRECTIONS = {0: "free", 1: "up", -1: "down"}


@frozen
class ModelSummary:
    name: str
    divergence: float
    """Kullback-Leibler divergence D from the truth, at the best fit."""
    divergence_error: float
    best_fit: Mapping[str, float]
    dimension: float | None
    """The d of the factor n^(-d/2) in the marginal likelihood."""
    cone: Mapping[str, str]
    """How each continuous parameter can move: "free", "up", "down", or "pressed" on a bound."""
    win_share: float
    """The share of data sets that the model wins as n grows."""
    win_share_error: float
    mean_posterior: float
    """The limit of its mean posterior probability."""


@frozen
class Pair:
    """Two models side by side, with the order in n of each term of their log Bayes factor."""

    first: str
    second: str
    gap: float
    """The second's divergence less the first's."""
    gap_error: float
    variance: float
    """C, the variance of one observation's log-likelihood ratio at the best fits."""
    distinct: bool
    horizon: float
    """The sample size up to which the pair acts as a tie: C / gap², unless tails are heavy."""
    orders: tuple[str, str, str]
    """The orders in n of ΔA (Occam factors), ΔB (gains from fitting) and ΔC (the fit at θ*)."""


def summarise(pseudo_true: PseudoTrueFits) -> tuple[ModelSummary, ...]:
    """Every model, in the comparison's order."""
    integrating = any(len(group) > 1 for group in pseudo_true.dominant_groups)
    limit, failed = posteriors(pseudo_true, np.inf, draws=2**13 if integrating else 2**16)
    if failed.any():
        raise ComputationError(f"{failed.sum()} of {len(failed)} limiting posteriors failed.")
    shares, errors = mean_and_error(wins(limit, 1e-4))

    def summary(k: int, name: str) -> ModelSummary:
        if (i := pseudo_true.best_of(k)) is None:
            return ModelSummary(name, math.inf, 0.0, {}, None, {}, 0.0, 0.0, 0.0)
        fit = pseudo_true.fits[i]
        return ModelSummary(
            name,
            *divergence(pseudo_true, i),
            best_fit=fit.as_written()[0],
            dimension=_dimension(pseudo_true, i),
            cone=_cone(fit),
            win_share=float(shares[k]),
            win_share_error=float(errors[k]),
            mean_posterior=float(limit[:, k].mean()),
        )

    return tuple(summary(k, name) for k, name in enumerate(pseudo_true.comparison.names))


def _dimension(pseudo_true: PseudoTrueFits, i: int) -> float | None:
    fit = pseudo_true.fits[i]
    if not fit.regular or math.isnan(value := pseudo_true.dimension(i)):
        return None
    return math.inf if value > VANISHING and fit.powers.max() > VANISHING else value


def _cone(fit: LocalFit) -> dict[str, str]:
    side = fit.side.copy()
    for axis, edge in fit.reparameterised.items():
        side[axis] *= -edge.sign
    return {
        name: "pressed" if pressed else _DIRECTIONS[int(direction)]
        for name, pressed, direction in zip(fit.as_written()[1], fit.pressed, side, strict=True)
    }


def compare(pseudo_true: PseudoTrueFits) -> tuple[Pair, ...]:
    """The leading model against each other one of finite divergence, the nearest first."""
    models = range(len(pseudo_true.comparison.models))
    ranking = sorted(
        (pseudo_true.gaps[i], k != pseudo_true.winner, k, i)
        for k in models
        if (i := pseudo_true.best_of(k)) is not None
    )
    leader, *others = (i for *_, i in ranking)
    return tuple(_pair(pseudo_true, leader, i) for i in others)


def _pair(pseudo_true: PseudoTrueFits, i: int, j: int) -> Pair:
    first, second, contrast = pseudo_true.fits[i], pseudo_true.fits[j], pseudo_true.contrast(j, i)
    gap, nodes = float(pseudo_true.gaps[j] - pseudo_true.gaps[i]), pseudo_true.nodes
    distinct = bool(pseudo_true.groups[i] != pseudo_true.groups[j])
    occam = fitting = "1" if len(first.theta) + len(second.theta) else "0"
    if not (first.regular and second.regular):
        occam = "?"
    elif pseudo_true.dimension(i) != pseudo_true.dimension(j):
        occam = "log n"
    return Pair(
        first.submodel.model.name,
        second.submodel.model.name,
        math.inf if gap and nodes.diverges(contrast) else gap,
        gap_error=pseudo_true.gap_error(i, j),
        variance=math.inf if nodes.diverges(contrast**2) else nodes.variance(contrast),
        distinct=distinct,
        horizon=horizon(pseudo_true, i, j),
        orders=(occam, fitting, "n" if gap else "√n" if distinct else "0"),
    )
