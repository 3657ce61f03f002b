"""Draws from the large-sample distribution of the posterior model probabilities.

By local asymptotic normality (van der Vaart 1998, ch. 7), data affect a model only through the sums
of its log-density and its scores at the pseudo-true value, and these sums are jointly normal. Given
them, each log-likelihood is a quadratic, which is integrated against the prior like any other.
"""

import numpy as np
import scipy

from equallywrong.asymptotics.cones import expected_log_marginal, quadratic_log_marginal, ridge_size
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.asymptotics.quadratic import quadratic, stack_quadratics
from equallywrong.asymptotics.shared_sample import evidence_of_draws
from equallywrong.core.batch import Array
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import Tolerance
from equallywrong.optimize.lattices import lattices

GROUPS = 8
"""Independent randomisations of the quasi-Monte Carlo draws. Their variance gives the error."""
_LIMITING_SIZE = 1e10
"""Stands for n = ∞ once the terms that grow with n have been removed."""
_WEAK_CURVATURE, _MAX_LIMITING_SIZE = 1e-6, 1e13
"""Below this curvature the limiting size grows in proportion, as far as rounding error allows."""
_LOG_DENSITY_WEIGHT = 10
"""Log-densities outweigh scores in ordering the principal axes, since they pick the winner."""
TOLERANCE = Tolerance(posterior=0.003, log_marginal=np.inf, effort=2**13)
_HIERARCHY_TOLERANCE, _HIERARCHY_THINNING = Tolerance(0.01, np.inf, 2**13), 4
"""Each draw of a hierarchy needs an integral over all its parameters, so it gets fewer and rougher
ones. Their errors then match."""


def _gaussian_sums(
    pseudo_true: PseudoTrueFits, members: list[int], draws: int, seed: int
) -> list[Array]:
    """For each fit, draws (R, 1 + d) of its centred log-density and scores, summed, over √n."""
    blocks = []
    for i in members:
        fit = pseudo_true.fits[i]
        _, flat = fit.directions()
        scores = fit.scores - np.linalg.pinv(flat).T @ flat.T @ fit.scores
        blocks.append(pseudo_true.nodes.standardise(np.vstack([-pseudo_true.contrast(i), scores])))
    features = np.concatenate(blocks)
    ends = np.cumsum([len(block) for block in blocks])
    # Quasi-Monte Carlo is most accurate in its first coordinates, so order by principal axes.
    unit = np.linalg.norm(features, axis=1) + 1e-300
    unit[np.r_[0, ends[:-1]]] /= _LOG_DENSITY_WEIGHT
    _, sizes, axes = np.linalg.svd(features / unit[:, None], full_matrices=False)
    axes = axes[sizes > 1e-7]
    u = lattices(len(axes), GROUPS, draws // GROUPS, np.random.default_rng(seed))
    normal = scipy.special.ndtri(u.reshape(len(axes), draws))
    return np.split(normal.T @ (features @ axes.T).T, ends[:-1], axis=1)


def one_per_ridge(pseudo_true: PseudoTrueFits, members: list[int]) -> list[int]:
    """Keep one fit from each ridge of maxima, whose points the search finds as separate fits."""
    first: dict[object, int] = {}
    for i in members:
        fit = pseudo_true.fits[i]
        fit.require_regular()
        ridge = fit.model, *fit.submodel.held.values(), pseudo_true.groups[i]
        first.setdefault(ridge if fit.directions()[1].size else i, i)
    return list(first.values())


def _ridge_correction(pseudo_true: PseudoTrueFits, i: int, n: float) -> float:
    """The exact log marginal less that of the quadratic, on expected data; 0 without a ridge."""
    fit = pseudo_true.fits[i]
    if not fit.directions()[1].size:
        return 0.0
    size = min(n, ridge_size(fit))
    exact = expected_log_marginal(fit, pseudo_true.nodes, size)
    approximate = quadratic_log_marginal(fit, pseudo_true.nodes, size)
    flat_part = pseudo_true.dimension(i) - fit.directions()[0].shape[1] - 2 * fit.pressed.sum()
    return float(exact - approximate - flat_part / 2 * np.log(n / size))


def degenerate_posteriors(
    pseudo_true: PseudoTrueFits, members: list[int], draws: int
) -> tuple[Array, Array] | None:
    """Draws that give one model probability 1, if all of these fits are that model's."""
    models = {pseudo_true.fits[i].model for i in members}
    if len(models) > 1:
        return None
    posterior = np.eye(len(pseudo_true.comparison.models))[[*models] * draws]
    return posterior, np.zeros(draws, dtype=bool)


def _has_hierarchy(pseudo_true: PseudoTrueFits, members: list[int]) -> bool:
    return any(pseudo_true.fits[i].submodel.hierarchy for i in members)


def local_posteriors(
    pseudo_true: PseudoTrueFits, members: list[int], sums: list[Array], n: float
) -> tuple[Array, Array]:
    """Posteriors (R, K) from the quadratic approximations at `members`, and which draws failed."""
    comparison, fits = pseudo_true.comparison, [pseudo_true.fits[i] for i in members]
    if (degenerate := degenerate_posteriors(pseudo_true, members, len(sums[0]))) is not None:
        return degenerate
    membership = np.eye(len(comparison.models))[[fit.model for fit in fits]]
    parts = [quadratic(fit, pseudo_true.nodes, n, s) for fit, s in zip(fits, sums, strict=True)]
    for i, (_, data) in zip(members, parts, strict=True):
        data[:, 0] += pseudo_true.fits[i].submodel.log_weight + _ridge_correction(pseudo_true, i, n)
    weights = [comparison.weights[fit.model] for fit in fits]
    tolerance = _HIERARCHY_TOLERANCE if _has_hierarchy(pseudo_true, members) else TOLERANCE
    models, batch = stack_quadratics(parts)
    if n >= _LIMITING_SIZE:  # A limit may be a constant, which noise between draws would hide.
        result = evidence(models, batch, weights=weights, tolerance=tolerance)
    else:
        result = evidence_of_draws(models, batch, weights, tolerance)
    return result.levelled @ membership, result.failed


def posteriors(
    pseudo_true: PseudoTrueFits, n: float, draws: int, seed: int = 0
) -> tuple[Array, Array]:
    """Draws (R, K) of the posterior at size n, which may be infinite; and which of them failed.

    R is `draws`, or fewer if they are costly.
    """
    if _has_hierarchy(pseudo_true, pseudo_true.rivals(n)):
        draws //= _HIERARCHY_THINNING
    if np.isinf(n):
        return _limit(pseudo_true, draws, seed)
    if (degenerate := degenerate_posteriors(pseudo_true, pseudo_true.rivals(n), draws)) is not None:
        return degenerate
    members = one_per_ridge(pseudo_true, pseudo_true.rivals(n))
    sums = [
        n * pseudo_true.drift(i) + np.sqrt(n) * noise
        for i, noise in zip(members, _gaussian_sums(pseudo_true, members, draws, seed), strict=True)
    ]
    return local_posteriors(pseudo_true, members, sums, n)


def _limit(pseudo_true: PseudoTrueFits, draws: int, seed: int) -> tuple[Array, Array]:
    """The posterior at n = ∞.

    Among the tied distributions, that with the largest summed log-density takes all the mass. Its
    fits of lowest dimension share it.
    """
    dominant_groups = [i for group in pseudo_true.dominant_groups for i in group]
    if (degenerate := degenerate_posteriors(pseudo_true, dominant_groups, draws)) is not None:
        return degenerate
    groups = [one_per_ridge(pseudo_true, group) for group in pseudo_true.dominant_groups]
    members = [i for group in groups for i in group]
    noise = dict(zip(members, _gaussian_sums(pseudo_true, members, draws, seed), strict=True))
    leading_group = np.argmax([noise[group[0]][:, 0] for group in groups], axis=0)
    result = np.empty((draws, len(pseudo_true.comparison.models)))
    failed = np.zeros(draws, dtype=bool)
    for g, group in enumerate(groups):
        if len(rows := np.flatnonzero(leading_group == g)):
            weakest = min(pseudo_true.fits[i].least_curvature for i in group)
            n = min(_LIMITING_SIZE * max(1, _WEAK_CURVATURE / weakest), _MAX_LIMITING_SIZE)
            sums = [
                n * np.r_[0, pseudo_true.fits[i].slope]
                + np.sqrt(n) * noise[i][rows] * (np.arange(noise[i].shape[1]) > 0)
                for i in group
            ]
            result[rows], failed[rows] = local_posteriors(pseudo_true, group, sums, n)
    return result, failed


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """The means of quantities (R, ...) computed from the draws, and their standard errors."""
    means = values.reshape(GROUPS, -1, *values.shape[1:]).mean(axis=1)
    # Groups can agree by chance, so the error is at least the effect of one draw.
    least = np.ptp(values, axis=0) / len(values)
    return means.mean(axis=0), np.maximum(means.std(axis=0, ddof=1) / np.sqrt(GROUPS), least)
