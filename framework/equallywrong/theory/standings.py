"""How each model stands: against the truth, and against the least wrong of its rivals."""

import math
from collections.abc import Mapping

import numpy as np
from attrs import frozen

from equallywrong.base.data import wins
from equallywrong.base.errors import ComputationError
from equallywrong.theory.asymptotic import mean_and_error, posteriors
from equallywrong.theory.divergences import divergence
from equallywrong.theory.horizon import horizon
from equallywrong.theory.landscape import Landscape
from equallywrong.theory.local import LocalFit
from equallywrong.theory.prior_powers import VANISHING

_WAYS = {0: "free", 1: "up", -1: "down"}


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
    """How each continuous parameter can move: freely, one way, or not at all."""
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
    """Of ΔA (the Occam factors), ΔB (the gains from fitting) and ΔC (the fit at θ*)."""


def summarise(landscape: Landscape) -> tuple[ModelSummary, ...]:
    """Every model, in the comparison's order."""
    integrating = any(len(group) > 1 for group in landscape.finalists)
    limit, failed = posteriors(landscape, np.inf, draws=2**13 if integrating else 2**16)
    if failed.any():
        raise ComputationError(f"{failed.sum()} of {len(failed)} limiting posteriors failed.")
    shares, errors = mean_and_error(wins(limit, 1e-4))

    def summary(k: int, name: str) -> ModelSummary:
        if (i := landscape.best_of(k)) is None:
            return ModelSummary(name, math.inf, 0.0, {}, None, {}, 0.0, 0.0, 0.0)
        fit = landscape.fits[i]
        return ModelSummary(
            name,
            *divergence(landscape, i),
            best_fit=fit.as_written()[0],
            dimension=_dimension(landscape, i),
            cone=_cone(fit),
            win_share=float(shares[k]),
            win_share_error=float(errors[k]),
            mean_posterior=float(limit[:, k].mean()),
        )

    return tuple(summary(k, name) for k, name in enumerate(landscape.comparison.names))


def _dimension(landscape: Landscape, i: int) -> float | None:
    fit = landscape.fits[i]
    if not fit.regular or math.isnan(value := landscape.dimension(i)):
        return None
    return math.inf if value > VANISHING and fit.powers.max() > VANISHING else value


def _cone(fit: LocalFit) -> dict[str, str]:
    side = fit.side.copy()
    for axis, (_, edge) in fit.reparameterised.items():
        side[axis] *= -edge.sign
    return {
        name: "pressed" if pressed else _WAYS[int(way)]
        for name, pressed, way in zip(fit.as_written()[1], fit.pressed, side, strict=True)
    }


def compare(landscape: Landscape) -> tuple[Pair, ...]:
    """The leading model against each other one of finite divergence, the nearest first."""
    models = range(len(landscape.comparison.models))
    ranking = sorted(
        (landscape.gaps[i], k != landscape.winner, k, i)
        for k in models
        if (i := landscape.best_of(k)) is not None
    )
    leader, *others = (i for *_, i in ranking)
    return tuple(_pair(landscape, leader, i) for i in others)


def _pair(landscape: Landscape, i: int, j: int) -> Pair:
    first, second, contrast = landscape.fits[i], landscape.fits[j], landscape.contrast(j, i)
    gap, nodes = float(landscape.gaps[j] - landscape.gaps[i]), landscape.nodes
    distinct = bool(landscape.groups[i] != landscape.groups[j])
    occam = fitting = "1" if len(first.theta) + len(second.theta) else "0"
    if not (first.regular and second.regular):
        occam = "?"
    elif landscape.dimension(i) != landscape.dimension(j):
        occam = "log n"
    return Pair(
        first.submodel.model.name,
        second.submodel.model.name,
        math.inf if gap and nodes.diverges(contrast) else gap,
        gap_error=max(float(nodes.error(contrast)), first.noise + second.noise)
        + first.error
        + second.error,
        variance=math.inf if nodes.diverges(contrast**2) else nodes.variance(contrast),
        distinct=distinct,
        horizon=horizon(landscape, i, j),
        orders=(occam, fitting, "n" if gap else "√n" if distinct else "0"),
    )
