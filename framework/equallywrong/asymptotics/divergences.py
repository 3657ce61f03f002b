"""Kullback-Leibler divergences from the truth, where the densities allow them."""

import math

from equallywrong.asymptotics.expectations import SIGMAS
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.errors import ModelError
from equallywrong.core.protocols import HasDensity
from equallywrong.core.truths import Categorical


def are_absolute(pseudo_true: PseudoTrueFits) -> bool:
    """Whether the truth has a density on the models' measure. If not, divergences are relative.

    A negative divergence shows that it has not: the models may be conditional, as regressions are,
    or continuous where the truth is on a grid. If neither is possible, a model is not normalised,
    and this raises `ModelError`.
    """
    truth, points, fit = pseudo_true.comparison.truth, pseudo_true.nodes.points, pseudo_true.fits[0]
    if not isinstance(truth, HasDensity):
        return False
    if (least := _divergence(pseudo_true, truth, 0)[0]) >= 0:
        return True
    if points.ndim > 1 or (isinstance(truth, Categorical) and (points % 1).any()):
        return False
    raise ModelError(
        f"Model {fit.submodel.model.name!r} fits better than the truth itself, by {-least:.2g} an "
        f"observation, at {fit.as_written()[0]}. So its density does not integrate to 1 there, or "
        "is lost in rounding. `verify` looks for the cause."
    )


def divergence(pseudo_true: PseudoTrueFits, i: int) -> tuple[float, float]:
    """Fit i's divergence and its error: absolute if possible, else above the least wrong fit."""
    truth, nodes = pseudo_true.comparison.truth, pseudo_true.nodes
    if isinstance(truth, HasDensity) and are_absolute(pseudo_true):
        return _divergence(pseudo_true, truth, i)
    if nodes.diverges(contrast := pseudo_true.contrast(i)):
        return math.inf, 0.0
    return float(pseudo_true.gaps[i]), float(nodes.error(contrast))


def _divergence(pseudo_true: PseudoTrueFits, truth: HasDensity, i: int) -> tuple[float, float]:
    nodes, fit = pseudo_true.nodes, pseudo_true.fits[i]
    if nodes.diverges(loss := truth.log_density(nodes.points) - fit.log_density):
        return math.inf, 0.0
    value, error = float(nodes.mean(loss)), float(nodes.error(loss)) + fit.error
    # The truth's own density may have lost some digits too, but only a negative value shows it.
    is_zero = -1e-9 - 2 * SIGMAS * error - fit.noise < value < 1e-13 + error
    return 0.0 if is_zero else value, error
