"""Propose an edge's length from a gamma distribution that is fitted to its conditional posterior.

The fit does not depend on the present length, so this is an independence proposal, and a length's
importance weight estimates the likelihood with that edge integrated out.
"""

import math

from equallywrong import Array
from equallywrong_phylo.compiled.jit import inlined, kernel
from equallywrong_phylo.compiled.random import gamma, normal, uniform
from equallywrong_phylo.likelihood.evaluation import copy_values
from equallywrong_phylo.likelihood.kernels import differentiate, evaluate
from equallywrong_phylo.likelihood.linked_tree import LinkedTree
from equallywrong_phylo.likelihood.messages import focus, outdate

from .hashing import row_of
from .state import Sampler, split_key

_DEFENSIVE = 0.02
"""The share of proposals with the density m / (m + t)², whose tail keeps every weight bounded."""
_MOST_FITS, _CLOSE = 8, 1.0
"""The fit is repeated at its own mean until that moves by less than so many standard deviations."""
_MOST_STEP = 6
"""The factor by which the mean may move in one fit."""
_OVERRELAXED, _LEAST_SHAPE, _CORRELATION = 0.9, 3.0, -0.8
"""So many updates are overrelaxed (Adler 1981), where the gamma is nearly normal in cube roots.
That follows ridges faster, and successive lengths' effects on a clade's odds partly cancel."""
_FARTHEST = 4.0
"""Standard deviations. A length that lies farther out, as in the burn-in, is drawn afresh."""
SHORTEST = 1e-30
"""Keeps the logarithm of a proposed length finite."""


@inlined
def count_edge(s: Sampler, edge: int, sign: float) -> None:
    """Add an edge to the `totals`, or with a sign of -1 take it out."""
    for k in range(len(s.totals)):
        s.totals[k] = max(s.totals[k] + sign * s.work.tree.lengths[edge, k], SHORTEST)


@inlined
def log_prior(s: Sampler, total: float) -> float:
    return -s.prior.rate * total - (s.prior.power * math.log(total) if s.prior.power else 0.0)


@kernel
def fit_proposal(s: Sampler, edge: int, trial: Array) -> None:
    """Match the slope and curvature of the log-posterior. `trial` is overwritten."""
    w, typical = s.work, s.table.lengths[row_of(s.table.splits, split_key(s.work.tree, edge))]
    focus(w, edge)
    s.fitted[0] += 1
    for k in range(len(trial)):
        trial[k] = typical * s.table.scales[k]
    for _ in range(_MOST_FITS):
        differentiate(w, trial)
        settled = True
        for k in range(len(trial)):
            t = trial[k]
            pull = s.prior.power / (s.totals[k] + t)
            slope = w.slopes[0, k] - s.prior.rate - pull
            shape = 1 - (w.slopes[1, k] + pull / (s.totals[k] + t)) * t * t
            shape = shape if 1 < shape < math.inf else 1.0
            rate = (shape - 1) / t - slope
            mean = shape / rate if rate * t * _MOST_STEP > shape else t * _MOST_STEP
            trial[k] = mean = min(max(mean, t / _MOST_STEP), s.prior.upper)
            s.gammas[0, k], s.gammas[1, k] = shape, shape / mean
            settled &= (mean - t) ** 2 * shape < (_CLOSE * min(mean, t)) ** 2
        if settled:
            break


@kernel
def draw_lengths(s: Sampler, out: Array) -> None:
    for k in range(len(out)):
        shape, rate, u = s.gammas[0, k], s.gammas[1, k], uniform() / _DEFENSIVE
        out[k] = max((shape * u / (1 - u) if u < 1 else gamma(shape)) / rate, SHORTEST)


@inlined
def log_gamma_density(t: float, shape: float, rate: float) -> float:
    return shape * math.log(rate * t) - rate * t - math.log(t) - math.lgamma(shape)


@inlined
def cube_root_moments(shape: float) -> tuple[float, float]:
    """The mean and standard deviation of the cube root of a gamma variable with mean 1, which is
    nearly normal (Wilson and Hilferty 1931)."""
    return 1 - 1 / (9 * shape), 1 / math.sqrt(9 * shape)


@kernel
def _log_proposal(s: Sampler, k: int, t: float) -> float:
    shape, rate = s.gammas[0, k], s.gammas[1, k]
    fitted, mean = math.exp(log_gamma_density(t, shape, rate)), shape / rate
    return math.log((1 - _DEFENSIVE) * fitted + _DEFENSIVE * mean / (mean + t) ** 2)


@inlined
def _prior_over_proposal(s: Sampler, k: int, t: float) -> float:
    if t > s.prior.upper:
        return -math.inf
    return log_prior(s, s.totals[k] + t) - _log_proposal(s, k, t)


@kernel
def _overrelax(s: Sampler, k: int, t: float, drawn: float) -> tuple[float, float]:
    """A length across the mean from t, or else the one that was `drawn`; and what that choice
    adds to the log of the ratio of weights."""
    shape, mean = s.gammas[0, k], s.gammas[0, k] / s.gammas[1, k]
    if shape < _LEAST_SHAPE:
        return drawn, 0.0
    (centre, spread), root = cube_root_moments(shape), (t / mean) ** (1 / 3)
    score = (root - centre) / spread
    near = abs(score) < _FARTHEST
    if not (near and uniform() < _OVERRELAXED):
        drawn_near = abs((drawn / mean) ** (1 / 3) - centre) < _FARTHEST * spread
        return drawn, (int(drawn_near) - int(near)) * math.log(1 - _OVERRELAXED)
    new_score = _CORRELATION * score + math.sqrt(1 - _CORRELATION**2) * normal()
    if abs(new_score) >= _FARTHEST:
        return t, 0.0
    new_root = centre + spread * new_score
    new = mean * new_root**3
    hastings = (new_score**2 - score**2) / 2 + 2 * math.log(new_root / root)
    return new, hastings + _log_proposal(s, k, new) - _log_proposal(s, k, t)


@kernel
def log_weight(s: Sampler, lengths: Array) -> float:
    """The log of posterior over proposal, for the edge that was last fitted."""
    weight = evaluate(s.work, lengths)
    for k in range(len(lengths)):
        weight += _prior_over_proposal(s, k, lengths[k])
    return weight


@kernel
def update_lengths(s: Sampler, edge: int) -> float:
    """Returns the log weight of the lengths that the edge ends with."""
    w, trial = s.work, s.trials[0]
    lengths = w.tree.lengths[edge]
    fit_proposal(s, edge, trial)
    weight = log_weight(s, lengths)
    copy_values(w.values, s.values)
    draw_lengths(s, trial)
    corrections, correction = s.trials[1], 0.0
    for k in range(len(trial)):
        trial[k], corrections[k] = _overrelax(s, k, lengths[k], trial[k])
        correction += corrections[k]
    gain = log_weight(s, trial) - weight
    outdate(w, edge)
    if len(w.partitions) > 1 and len(trial) > 1:  # Unlinked partitions accept one by one.
        for k in range(len(trial)):
            gain = w.values[k] + _prior_over_proposal(s, k, trial[k])
            gain -= s.values[k] + _prior_over_proposal(s, k, lengths[k])
            if math.log(uniform()) < gain + corrections[k]:
                lengths[k], s.values[k], weight = trial[k], w.values[k], weight + gain
    elif math.log(uniform()) < gain + correction:
        copy_values(trial, lengths)
        copy_values(w.values, s.values)
        weight += gain
    return weight


@kernel
def tree_log_prior(s: Sampler, tree: LinkedTree) -> float:
    """It sets the `totals` to this tree's."""
    result = 0.0
    for k in range(len(s.totals)):
        total = longest = 0.0
        for edge in range(len(tree.lengths)):
            total, longest = total + tree.lengths[edge, k], max(longest, tree.lengths[edge, k])
        s.totals[k] = total
        result += log_prior(s, total) if longest <= s.prior.upper else -math.inf
    return result
