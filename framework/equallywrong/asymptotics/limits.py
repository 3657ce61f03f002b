"""The posterior's distribution at large n, without data.

A data set acts on each model through its summed log-density and summed scores at the best fit.
Those are jointly Gaussian. Given them, each log-likelihood is a quadratic, which the engine
integrates against the prior like any other.
"""

import numpy as np
import scipy

from equallywrong.asymptotics.cones import expected_log_marginal, ridge_size
from equallywrong.asymptotics.expectations import SIGMAS
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.asymptotics.quadratic import quadratic, side_by_side
from equallywrong.core.batch import Array
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import Tolerance
from equallywrong.optimize.lattices import lattices

GROUPS = 8
"""Draws come in this many independent groups, whose spread gives the error."""
_HUGE = 1e10
"""Stands for infinity once the terms that grow with n have been taken out. A weakly identified
parameter needs more, as far as rounding allows."""
_CURVED_UNTIL = 1e5
_TOLERANCE = Tolerance(posterior=0.003, log_marginal=np.inf, effort=2**13)


def _noise(pseudo_true: PseudoTrueFits, members: list[int], draws: int, seed: int) -> list[Array]:
    """For each fit, draws (R, 1 + d) of its centred log-density and scores, summed, over √n."""
    blocks = []
    for i in members:
        fit = pseudo_true.fits[i]
        _, flat = fit.directions()
        scores = fit.scores - np.linalg.pinv(flat).T @ flat.T @ fit.scores
        blocks.append(pseudo_true.nodes.standardise(np.vstack([-pseudo_true.contrast(i), scores])))
    features = np.concatenate(blocks)
    ends = np.cumsum([len(block) for block in blocks])
    # The lattice's best coordinates go to the principal axes, with log-densities weighing most.
    unit = np.linalg.norm(features, axis=1) + 1e-300
    unit[np.r_[0, ends[:-1]]] /= 10
    _, sizes, axes = np.linalg.svd(features / unit[:, None], full_matrices=False)
    axes = axes[sizes > 1e-7]
    u = lattices(len(axes), GROUPS, draws // GROUPS, np.random.default_rng(seed))
    normal = scipy.special.ndtri(u.reshape(len(axes), draws))
    return np.split(normal.T @ (features @ axes.T).T, ends[:-1], axis=1)


def _one_a_ridge(pseudo_true: PseudoTrueFits, members: list[int]) -> list[int]:
    """Points of one ridge are found as separate fits; keep the first of each."""
    first: dict[object, int] = {}
    for i in members:
        fit = pseudo_true.fits[i]
        fit.require_regular()
        ridge = fit.model, *fit.submodel.held.values(), pseudo_true.groups[i]
        first.setdefault(ridge if fit.directions()[1].size else i, i)
    return list(first.values())


def _ridge_correction(pseudo_true: PseudoTrueFits, i: int, n: float) -> float:
    """What a ridge adds to the log marginal of its quadratic, as expected data show it."""
    fit = pseudo_true.fits[i]
    if not fit.directions()[1].size:
        return 0.0
    size = min(n, ridge_size(fit))
    real = expected_log_marginal(fit, pseudo_true.nodes, size)
    sums = size * np.r_[0, fit.slope][None]
    straight = evidence(
        *side_by_side([quadratic(fit, pseudo_true.nodes, size, sums)])
    ).log_marginal[0, 0]
    flat_part = pseudo_true.dimension(i) - fit.directions()[0].shape[1] - 2 * fit.pressed.sum()
    return float(real - straight - flat_part / 2 * np.log(n / size))


def _certain(
    pseudo_true: PseudoTrueFits, members: list[int], draws: int
) -> tuple[Array, Array] | None:
    """The answer, if one model owns all of these fits."""
    owners = {pseudo_true.fits[i].model for i in members}
    if len(owners) > 1:
        return None
    return np.eye(len(pseudo_true.comparison.models))[[*owners] * draws], np.zeros(
        draws, dtype=bool
    )


def _integrate(
    pseudo_true: PseudoTrueFits, members: list[int], sums: list[Array], n: float
) -> tuple[Array, Array]:
    """Posteriors (R, K) of the models that own the `members`, and which draws failed."""
    comparison, fits = pseudo_true.comparison, [pseudo_true.fits[i] for i in members]
    if (certain := _certain(pseudo_true, members, len(sums[0]))) is not None:
        return certain
    owners = np.eye(len(comparison.models))[[fit.model for fit in fits]]
    parts = [quadratic(fit, pseudo_true.nodes, n, own) for fit, own in zip(fits, sums, strict=True)]
    for i, (_, own) in zip(members, parts, strict=True):
        own[:, 0] += pseudo_true.fits[i].submodel.log_weight + _ridge_correction(pseudo_true, i, n)
    weights = [comparison.weights[fit.model] for fit in fits]
    result = evidence(*side_by_side(parts), weights=weights, tolerance=_TOLERANCE)
    return result.posterior @ owners, result.failed


def posteriors(
    pseudo_true: PseudoTrueFits, n: float, draws: int, seed: int = 0
) -> tuple[Array, Array]:
    """Draws (R, K) of the posterior at size n, which may be infinite; and which of them failed."""
    if np.isinf(n):
        return _limit(pseudo_true, draws, seed)
    if (certain := _certain(pseudo_true, pseudo_true.rivals(n), draws)) is not None:
        return certain
    members = _one_a_ridge(pseudo_true, pseudo_true.rivals(n))
    sums = [
        n * pseudo_true.drift(i) + np.sqrt(n) * noise
        for i, noise in zip(members, _noise(pseudo_true, members, draws, seed), strict=True)
    ]
    return _integrate(pseudo_true, members, sums, n)


def _limit(pseudo_true: PseudoTrueFits, draws: int, seed: int) -> tuple[Array, Array]:
    """The luckiest group takes all the mass, and its simplest members share it."""
    finalists = [i for group in pseudo_true.finalists for i in group]
    if (certain := _certain(pseudo_true, finalists, draws)) is not None:
        return certain
    groups = [_one_a_ridge(pseudo_true, group) for group in pseudo_true.finalists]
    members = [i for group in groups for i in group]
    noise = dict(zip(members, _noise(pseudo_true, members, draws, seed), strict=True))
    luckiest = np.argmax([noise[group[0]][:, 0] for group in groups], axis=0)
    result = np.empty((draws, len(pseudo_true.comparison.models)))
    failed = np.zeros(draws, dtype=bool)
    for g, group in enumerate(groups):
        if len(rows := np.flatnonzero(luckiest == g)):
            weakest = min(pseudo_true.fits[i].least_curvature for i in group)
            n = min(_HUGE * max(1, 1e-6 / weakest), 1e3 * _HUGE)
            sums = [
                n * np.r_[0, pseudo_true.fits[i].slope]
                + np.sqrt(n) * noise[i][rows] * (np.arange(noise[i].shape[1]) > 0)
                for i in group
            ]
            result[rows], failed[rows] = _integrate(pseudo_true, group, sums, n)
    return result, failed


def mean_and_error(values: Array) -> tuple[Array, Array]:
    """Of quantities (R, ...) computed from the draws."""
    means = values.reshape(GROUPS, -1, *values.shape[1:]).mean(axis=1)
    # Groups can count alike by chance, so a quantity that varies is unsure by at least one draw.
    least = np.ptp(values, axis=0) / len(values)
    return means.mean(axis=0), np.maximum(means.std(axis=0, ddof=1) / np.sqrt(GROUPS), least)


def share_error(shares: Array, error: float) -> Array:
    """What an approximation error means for each share. One near 0 or 1 has less room to be off."""
    room = 3 * np.sqrt(abs(shares * (1 - shares))) + 10 * error
    return np.asarray(error * np.minimum(1, room))


def approximation_error(pseudo_true: PseudoTrueFits, n: float) -> float:
    """Roughly how far the draws' probabilities may be from those of real data sets of size n.

    Sums are not yet Gaussian, by a Berry-Esseen term; log-likelihoods are not yet quadratic, as
    expected data show; and the error of inexact expectations grows with √n.
    """
    nodes, rivals = pseudo_true.nodes, pseudo_true.rivals(n)
    if np.isinf(n) or _certain(pseudo_true, rivals, 1) is not None:
        return 0.0
    members = _one_a_ridge(pseudo_true, rivals)
    fits = [pseudo_true.fits[i] for i in members]
    contrasts = np.array([pseudo_true.contrast(i) for i in members])
    spread = np.sqrt(n * max(map(nodes.variance, contrasts)))
    # Scores move the log Bayes factor by order 1, which a widely spread contrast drowns.
    small = 1 / max(1, spread / 2)
    skewed = noisy = 0.0
    for feature, weight in [
        *((c, 1.0) for c in contrasts),
        *((s, small) for f in fits for s in f.scores),
    ]:
        if nodes.variance(feature) > 1e-14:
            skewed = max(skewed, 0.12 * weight * nodes.lyapunov_ratio(feature) / np.sqrt(n))
    for contrast in contrasts:
        if (sd := np.sqrt(nodes.variance(contrast))) > 1e-7:
            shift = np.sqrt(n) * float(nodes.error(contrast)) / sd
            z = max(0, np.sqrt(n) * float(nodes.mean(contrast)) / sd - SIGMAS * shift)
            noisy = max(noisy, min(0.5, 0.4 * shift * np.exp(-z * z / 2)))
    bent = 0.0
    if n < _CURVED_UNTIL and len(nodes.weights) * max(len(fit.theta) for fit in fits) < 20_000:
        comparison = pseudo_true.comparison
        real = evidence(
            comparison.models,
            nodes.expected(n),
            weights=comparison.weights,
            tolerance=_TOLERANCE,
            starts=pseudo_true.starts(n),
        )
        sums = [n * pseudo_true.drift(i)[None] for i in members]
        bent = small * float(
            abs(real.posterior - _integrate(pseudo_true, members, sums, n)[0]).max()
        )
    return min(1.0, float(np.linalg.norm([skewed, noisy, bent])))
