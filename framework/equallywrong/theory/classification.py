"""Is a problem good, bad, ugly or decided? (Yang and Zhu 2018, Fig. 2 and Table S1.)"""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from attrs import frozen

from equallywrong.base.comparison import Behavior, as_comparison, blaming
from equallywrong.base.data import wins
from equallywrong.base.errors import ComputationError
from equallywrong.base.protocols import Experiment, HasDensity
from equallywrong.theory.asymptotic import mean_and_error, posteriors
from equallywrong.theory.cones import same_cone
from equallywrong.theory.landscape import Landscape, survey
from equallywrong.theory.local import SIGMAS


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
    """C / gap², the sample size up to which the pair acts as a tie."""
    orders: tuple[str, str, str]
    """Of ΔA (the Occam factors), ΔB (the gains from fitting) and ΔC (the fit at θ*)."""


@frozen
class Classification:
    name: str
    behavior: Behavior
    winner: str | None
    models: tuple[ModelSummary, ...]
    pairs: tuple[Pair, ...]
    """The least wrong model against each other one of finite divergence."""
    horizon: float | None
    """If the less wrong model wins, the sample size up to which the problem acts as a tie."""
    relative: bool
    """Whether divergences are measured from the least, since the truth has no known density."""
    unresolved_gap: float | None
    """If a tie holds only within noisy expectations, the largest gap that they could hide."""
    explanation: tuple[str, ...]


def classify(experiment: Experiment) -> Classification:
    """How the posterior behaves as n grows, and why."""
    comparison = as_comparison(experiment)
    with blaming(comparison):
        landscape = survey(comparison)
        models = _summaries(landscape)
    kind, names = behavior(landscape), comparison.names
    best = [i for k in range(len(names)) if (i := landscape.best_of(k)) is not None]
    best.sort(
        key=lambda i: (
            landscape.gaps[i],
            landscape.fits[i].model != landscape.winner,
            landscape.fits[i].model,
        )
    )
    pairs = tuple(_pair(landscape, best[0], i) for i in best[1:])
    hidden = max((SIGMAS * pair.gap_error for pair in pairs if pair.gap == 0), default=0)
    horizons = [pair.horizon for pair in pairs if pair.gap > 0]
    winner = None if landscape.winner is None else names[landscape.winner]
    relative = not isinstance(comparison.truth, HasDensity)
    return Classification(
        comparison.name,
        kind,
        winner,
        models,
        pairs,
        horizon=max(horizons) if horizons and winner is not None else None,
        relative=relative,
        unresolved_gap=hidden if hidden > 1e-9 else None,
        explanation=_explain(kind, winner, models, pairs, hidden, relative),
    )


def behavior(landscape: Landscape) -> Behavior:
    if landscape.winner is not None:
        return "decided"
    fits, groups = landscape.fits, landscape.finalists
    if len({frozenset(fits[i].model for i in group) for group in groups}) > 1:
        return "ugly"
    pairs = (pair for group in groups for pair in combinations(group, 2))
    alike = all(same_cone(fits[i], fits[j], landscape.nodes) for i, j in pairs)
    return "good" if alike else "bad"


def _summaries(landscape: Landscape) -> tuple[ModelSummary, ...]:
    nodes, truth = landscape.nodes, landscape.comparison.truth
    integrating = any(len(group) > 1 for group in landscape.finalists)
    limit, failed = posteriors(landscape, np.inf, draws=2**13 if integrating else 2**16)
    if failed.any():
        raise ComputationError(f"{failed.sum()} of {len(failed)} limiting posteriors failed.")
    shares, errors = mean_and_error(wins(limit, 1e-4))
    known = isinstance(truth, HasDensity)
    ideal = (
        truth.log_density(nodes.points)
        if isinstance(truth, HasDensity)
        else landscape.fits[0].log_density
    )
    summaries = []
    for k, name in enumerate(landscape.comparison.names):
        if (i := landscape.best_of(k)) is None:
            summaries.append(ModelSummary(name, math.inf, 0.0, {}, None, {}, 0.0, 0.0, 0.0))
            continue
        fit = landscape.fits[i]
        loss = ideal - fit.log_density
        divergence = float(nodes.mean(loss)) if known else float(landscape.gaps[i])
        error = float(nodes.error(loss))
        ways = np.where(
            fit.pressed, "pressed", np.array(["free", "up", "down"])[fit.side.astype(int)]
        )
        free = (fit.piece.model.parameters[j].name for j in fit.piece.free)
        summaries.append(
            ModelSummary(
                name,
                0.0 if abs(divergence) < 1e-13 + error else divergence,
                error,
                fit.piece.describe(fit.theta),
                landscape.dimension(i) if fit.regular else None,
                dict(zip(free, ways.tolist(), strict=True)),
                float(shares[k]),
                float(errors[k]),
                float(limit[:, k].mean()),
            )
        )
    return tuple(summaries)


def _pair(landscape: Landscape, i: int, j: int) -> Pair:
    first, second, contrast = landscape.fits[i], landscape.fits[j], landscape.contrast(j, i)
    gap = float(landscape.gaps[j] - landscape.gaps[i])
    variance = landscape.nodes.variance(contrast)
    distinct = bool(landscape.groups[i] != landscape.groups[j])
    fitted = len(first.theta) + len(second.theta) > 0
    orders = (
        "?"
        if not (first.regular and second.regular)
        else "log n"
        if landscape.dimension(i) != landscape.dimension(j)
        else "1"
        if fitted
        else "0",
        "1" if fitted else "0",
        "n" if gap else "√n" if distinct else "0",
    )
    error = max(float(landscape.nodes.error(contrast)), first.noise + second.noise)
    horizon = variance / gap**2 if gap else math.inf
    names = first.piece.model.name, second.piece.model.name
    return Pair(*names, gap, error, variance, distinct, horizon, orders)


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _explain(
    kind: Behavior,
    winner: str | None,
    models: tuple[ModelSummary, ...],
    pairs: tuple[Pair, ...],
    hidden: float,
    relative: bool,
) -> tuple[str, ...]:
    ties = [pair for pair in pairs if pair.gap == 0]
    tied = _listed([ties[0].first, *(pair.second for pair in ties)]) if ties else ""
    right = not relative and min(model.divergence for model in models) == 0
    equally = f"{tied} are equally {'right' if right else 'wrong'}"
    same = f"{equally}, and at their best fits they are the same distribution."
    if kind == "ugly":
        lines = [
            f"{equally}, yet they predict different data.",
            "The log Bayes factor is a random walk. With much data the posterior backs one side "
            "with near certainty, and chance decides which.",
        ]
    elif kind == "bad":
        lines = [
            same,
            "They leave that point in different ways, so noise favours one or another. The "
            "posterior never settles: it varies between data sets, however large.",
        ]
    elif kind == "good":
        limits = _listed(
            [f"{m.mean_posterior:.4g} for {m.name}" for m in models if m.mean_posterior]
        )
        lines = [
            same,
            f"They agree near it too, so the posterior settles where the priors say: {limits}.",
        ]
    elif ties:
        lines = [same, f"{winner} is the simplest there, so it wins, but only at the rate log n."]
    else:
        lines = [f"{winner} is the least wrong model, so it wins as n grows."]
    if winner is not None and (near := [pair for pair in pairs if pair.gap > 0]):
        rival = max(near, key=lambda pair: pair.horizon)
        lines.append(
            f"Until n is of order {rival.horizon:,.0f} it acts as a tie with {rival.second}, "
            "which can get strong support by chance."
        )
    lines += [
        f"{model.name} has no mass where the truth has some, so it loses."
        for model in models
        if math.isinf(model.divergence)
    ]
    if hidden > 1e-9:
        lines.append(
            f"The expectations are too noisy to tell this tie from a gap of up to {hidden:.2g}."
        )
    return tuple(lines)
