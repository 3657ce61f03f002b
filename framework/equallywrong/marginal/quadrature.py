"""Adaptive Gaussian quadrature: a fixed rule, carried onto the Gaussian at each mode."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, chunks
from equallywrong.marginal.estimate import UNCANCELLED, Estimate
from equallywrong.marginal.integrator import MODE_TOLERANCE, Integrand, Key, Rounds, mode_widths
from equallywrong.marginal.laplace import proposal, transport
from equallywrong.marginal.quadrature_rules import Antithetic, Rule, SphericalRadial, make_rule
from equallywrong.marginal.tails import FAR_OUT, far_tail_mass, tail_mass
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.newton import Newton
from equallywrong.optimize.objectives import CubeRoot, Linked, LogLikelihood, Objective

Coordinates: TypeAlias = Literal["", "cube roots", "logarithms"]

_MOST_VARIANCE = 0.1
"""Of a log integral. Above this the null rules themselves cannot be trusted."""
_TRANSFORMED_TAIL = 4
"""Cube roots and logarithms hide the skew that would betray a plateau, so their tails are probed
from here."""
_PROBES_PER_AXIS = 6
"""A sample with fewer points than this for each axis is not probed: that would be most of the
work."""
_MOST_LINKED_TAIL = 0.01
"""With more in its tails, an integrand has a plateau, where logarithms cannot help."""
_CLEAR_OF_BOUNDS = 3
"""In a mode's widths. Nearer a bound, a logarithm has too long a tail for any rule."""


@frozen
class Quadrature:
    rule: SphericalRadial | Antithetic
    coordinates: Coordinates
    most_points: float
    guesses: bool
    """Whether to give a rough value even where modes overlap, to show what is negligible."""

    def rounds(self, integrand: Integrand, wanted: Callable[[], Array], key: Key) -> Rounds:
        if integrand.modes is None:
            return
        rule = make_rule(self.rule, len(integrand.modes.theta), key)
        suited = ~integrand.overlapping | self.guesses
        if self.coordinates == "logarithms":
            suited &= _suits_logarithms(integrand.objective, integrand.modes.take(0))
        rows = np.flatnonzero(suited)
        if not len(rows) or len(rule.lead_of) > self.most_points:
            return
        place, which = np.nonzero(integrand.found_by[rows])
        objective, mode = (
            integrand.objective.take(rows[place]),
            integrand.modes.take(rows[place], which),
        )
        estimate = _BY_COORDINATES[self.coordinates](objective, mode, rule)
        if integrand.multimodal:
            # Modes that one search alone found stand for as many that none did (Good 1953).
            estimate.independent_error[:] += integrand.found_by[rows[place], which] == 1
        total = estimate.summed(place)
        yield rows, evolve(total, reliable=total.reliable & ~integrand.overlapping[rows])


def _as_given(objective: LogLikelihood, mode: Mode, rule: Rule) -> Estimate:
    estimate, tails = _integrate(objective, mode, rule), np.zeros(len(mode.value))
    if len(rows := np.flatnonzero(estimate.reliable)):
        # The top of a pole says nothing of the mass beneath it; the estimate does.
        level = estimate.log_value - np.log(mode_widths(mode, objective)).sum(axis=0)
        mode = evolve(mode, value=np.minimum(mode.value, level))
        tails[rows] = far_tail_mass(objective.take(rows), mode.take(rows))
    return _allowing_for(tails, estimate)


def _in_roots(objective: LogLikelihood, mode: Mode, rule: Rule) -> Estimate:
    roots, mode = in_cube_roots(objective, mode)
    estimate = _integrate(roots, mode, rule)
    if rule.skew is None and len(rule.lead_of) < _PROBES_PER_AXIS * len(mode.theta):
        return estimate
    return _allowing_for(tail_mass(roots, mode, _TRANSFORMED_TAIL), estimate)


def _suits_logarithms(objective: LogLikelihood, mode: Mode) -> Array:
    room = np.minimum(mode.theta - objective.box.low, objective.box.high - mode.theta)
    clear = (room > _CLEAR_OF_BOUNDS * mode_widths(mode, objective)).all(axis=0)
    return np.asarray(clear & np.isfinite(room).any())


def _in_logarithms(objective: LogLikelihood, mode: Mode, rule: Rule) -> Estimate:
    linked, box = Linked(objective), objective.box
    start = box.free(mode.theta)
    spread = box.free(mode.theta + mode_widths(mode, objective)) - start
    peak = Newton(spread).maximise(linked, start, MODE_TOLERANCE / 10)
    # Only the plain probes reach as far as a vague prior does.
    tails = tail_mass(linked, peak, _TRANSFORMED_TAIL) + tail_mass(objective, mode, FAR_OUT)
    estimate = _allowing_for(tails, _integrate(linked, peak, rule))
    return evolve(estimate, reliable=estimate.reliable & (tails < _MOST_LINKED_TAIL))


_BY_COORDINATES = {"": _as_given, "cube roots": _in_roots, "logarithms": _in_logarithms}


def _allowing_for(tails: Array, estimate: Estimate) -> Estimate:
    """With the mass that the rule missed, as a share of what it saw, in its error."""
    error = estimate.independent_error + tails
    return evolve(estimate, independent_error=error, reliable=estimate.reliable & (tails < 1))


def in_cube_roots(objective: LogLikelihood, mode: Mode) -> tuple[CubeRoot, Mode]:
    roots, width = CubeRoot.around(objective, mode.theta), mode_widths(mode, objective)
    start = roots.root(mode.theta, least=width / 2)
    spread = np.where(roots.bounded, width / (3 * start**2 + 1e-300), width)
    return roots, Newton(spread).maximise(roots, start, MODE_TOLERANCE / 10)


def value_within(objective: Objective, theta: Array) -> Array:
    """The objective at `theta`, (d, R, S), which may stray past a bound: there it is -inf."""
    low, high = (bound[..., None] for bound in objective.box.inner())
    flat = theta.reshape(len(theta), -1)
    if (flat.min(axis=1) >= low.ravel()).all() and (flat.max(axis=1) <= high.ravel()).all():
        return objective.value(theta)
    inside = theta.clip(low, high)
    slack = 1e-12 * (objective.box.scale[..., None] + abs(inside))
    return np.where((abs(theta - inside) <= slack).all(axis=0), objective.value(inside), -np.inf)


def _integrate(objective: Objective, mode: Mode, rule: Rule) -> Estimate:
    (d, size), result = rule.points.shape, Estimate.blank(len(mode.value))
    with np.errstate(all="ignore"):
        plan = proposal(mode, objective.box)
        for rows in chunks(len(mode.value), d * size, 2**17):
            theta, log_weight = transport(plan, rows, rule.points, rule.leads, rule.lead_of)
            log_weight += value_within(objective.take(rows), theta)
            top = log_weight[:, : len(rule.leads)].max(axis=1)
            log_weight -= top[:, None]
            sums = np.exp(log_weight) @ rule.weights
            nulls = sums[:, 1:] / sums[:, :1]
            variance, unseen = np.einsum("rg,rg->r", nulls, nulls), rule.unseen_error(log_weight)
            smooth = (sums[:, 0] > 0) & (variance < _MOST_VARIANCE) & (unseen < np.inf)
            smooth &= ~plan.sharp[rows]
            # Even an unreliable value should be roughly right: it decides what is negligible.
            guess = np.fmax(log_weight[:, : len(rule.leads)].mean(axis=1), -3)
            log_value = top + np.where(smooth, np.log(sums[:, 0]), guess)
            found = Estimate(
                np.where(np.isfinite(log_value), log_value, mode.value[rows]),
                np.where(smooth[:, None], nulls, 0),
                np.where(smooth, unseen + variance + UNCANCELLED * np.sqrt(variance), 0),
                smooth & mode.converged[rows],
            )
            result.put((rows,), found)
    return result
