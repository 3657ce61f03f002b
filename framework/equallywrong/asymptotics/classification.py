"""Is a problem good, bad, ugly or decided? (Yang and Zhu 2018, Fig. 2 and Table S1.)"""

import math
from collections.abc import Iterator
from itertools import combinations

from attrs import evolve, frozen

from equallywrong.asymptotics.cones import same_cone
from equallywrong.asymptotics.divergences import are_absolute
from equallywrong.asymptotics.expectations import SIGMAS
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits, fit_to_truth
from equallywrong.asymptotics.summaries import ModelSummary, Pair, compare, summarise
from equallywrong.core.comparison import Behavior, as_comparison, attributing_errors
from equallywrong.core.display import Displayable
from equallywrong.core.protocols import Experiment
from equallywrong.core.threads import single_threaded

_NEGLIGIBLE_GAP = 1e-8
"""A gap in divergence so small that a tie needs no caveat about hiding it."""


@frozen
class Classification(Displayable):
    """The large-sample behaviour of the posterior in one experiment: the result of `classify`.

    Attributes
    ----------
    name : str
        The experiment's name.
    behavior : {"good", "bad", "ugly", "decided"}
        The posterior model probabilities converge to constants (good), to a non-degenerate
        distribution (bad), or to 0 and 1 at random (ugly); or one model wins (decided).
    winner : str or None
        The model whose posterior probability tends to 1.
    models : tuple of ModelSummary
        Each model's divergence, pseudo-true parameters, dimension and limiting share of wins.
    pairs : tuple of Pair
        The least wrong model against each other one of finite divergence.
    horizon : float or None
        If the less wrong model wins, the sample size up to which the problem acts as a tie.
    relative : bool
        Whether divergences are measured from the smallest, because the truth has no known density
        on the models' measure.
    unresolved_gap : float or None
        If a tie holds only within the error of the expectations, the largest gap in divergence that
        this could hide.
    explanation : tuple of str
        The reasoning, in sentences.
    """

    reporter = "equallywrong.reports.classification:describe_classification"

    name: str
    behavior: Behavior
    winner: str | None
    models: tuple[ModelSummary, ...]
    pairs: tuple[Pair, ...]
    horizon: float | None
    relative: bool
    unresolved_gap: float | None
    explanation: tuple[str, ...]


def classify(experiment: Experiment) -> Classification:
    """Find how the posterior model probabilities behave as n grows, and why.

    Each model is fitted to the true distribution by minimising the Kullback-Leibler divergence. The
    classes are those of Yang and Zhu (2018).

    Parameters
    ----------
    experiment : Experiment
        The true distribution and the models.

    Returns
    -------
    Classification
        The class, with the divergences and pseudo-true parameters behind it.

    Examples
    --------
    >>> import equallywrong as ew
    >>> ew.classify(ew.experiment("fair-coin", p1=0.4, p2=0.6)).behavior
    'ugly'
    >>> ew.classify(ew.experiment("fair-coin", p1=0.42, p2=0.6)).winner
    'H1'
    """
    comparison = as_comparison(experiment)
    comparison.require_fixed_truth("class")
    with attributing_errors(comparison), single_threaded():
        pseudo_true = fit_to_truth(comparison)
        relative = not are_absolute(pseudo_true)
        kind, models, pairs = behavior(pseudo_true), summarise(pseudo_true), compare(pseudo_true)
    winner = pseudo_true.name_of(pseudo_true.winner)
    horizons = [pair.horizon for pair in pairs if pair.gap > 0 and winner is not None]
    result = Classification(
        comparison.name,
        kind,
        winner,
        models,
        pairs,
        horizon=max(horizons, default=None),
        relative=relative,
        unresolved_gap=unresolved_gap(pseudo_true),
        explanation=(),
    )
    return evolve(result, explanation=(*_explanation(result), *_caveats(result)))


def unresolved_gap(pseudo_true: PseudoTrueFits) -> float | None:
    """The largest gap in divergence that numerical error could hide in a tie, unless negligible."""
    fits, gaps = pseudo_true.fits, pseudo_true.gaps
    tied = [i for i, fit in enumerate(fits) if gaps[i] == 0 and fit.model != fits[0].model]
    errors = [pseudo_true.gap_error(0, i) for i in tied]
    return hidden if (hidden := SIGMAS * max(errors, default=0)) > _NEGLIGIBLE_GAP else None


def noise_caveat(gap: float) -> str:
    return f"The computation is too noisy to tell this tie from a gap of up to {gap:.2g}."


def behavior(pseudo_true: PseudoTrueFits) -> Behavior:
    """Ugly if tied fits are distinct distributions; else good or bad as their cones agree."""
    if pseudo_true.winner is not None:
        return "decided"
    fits, groups = pseudo_true.fits, pseudo_true.dominant_groups
    if len({frozenset(fits[i].model for i in group) for group in groups}) > 1:
        return "ugly"
    pairs = (pair for group in groups for pair in combinations(group, 2))
    alike = all(same_cone(fits[i], fits[j], pseudo_true.nodes) for i, j in pairs)
    return "good" if alike else "bad"


def _explanation(result: Classification) -> list[str]:
    tied = [pair.second for pair in result.pairs if pair.gap == 0]
    if result.winner is not None and not tied:
        return [f"{result.winner} is the least wrong model, so it wins as n grows."]
    right = not result.relative and min(model.divergence for model in result.models) == 0
    equally = f"{_join_names([result.pairs[0].first, *tied])} are equally "
    equally += "right" if right else "wrong"
    same = f"{equally}, and at their best fits they are the same distribution."
    match result.behavior:
        case "ugly":
            return [
                f"{equally}, yet they predict different data.",
                "The log Bayes factor is a random walk. With much data the posterior backs one "
                "side with near certainty, and chance decides which.",
            ]
        case "bad":
            return [
                same,
                "They leave that point in different ways, so noise favours one or another. The "
                "posterior never settles: it varies between data sets, however large.",
            ]
        case "good":
            limits = _join_names(
                [f"{m.mean_posterior:.3g} for {m.name}" for m in result.models if m.mean_posterior]
            )
            return [
                same,
                f"They agree near it too, so the posterior settles where the priors say: {limits}.",
            ]
        case "decided":
            return [
                same,
                f"{result.winner} is the simplest there, so it wins, but only at the rate log n.",
            ]


def _caveats(result: Classification) -> Iterator[str]:
    if result.horizon is not None and result.horizon >= 2:
        rival = next(pair.second for pair in result.pairs if pair.horizon == result.horizon)
        yield (
            f"Until n is of order {float(f'{result.horizon:.2g}'):,.0f} it acts as a tie with "
            f"{rival}, which can get strong support by chance."
        )
    for model in result.models:
        if math.isinf(model.divergence) and model.best_fit:
            yield f"The truth's tails are so heavy that {model.name} has an infinite divergence."
        elif math.isinf(model.divergence):
            yield f"{model.name} has no mass where the truth has some, so it loses."
    if (gap := result.unresolved_gap) is not None:
        yield noise_caveat(gap)


def _join_names(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
