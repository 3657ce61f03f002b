"""A Gauss-Hermite product grid that serves every data set of a batch: the fastest integrator.

Data sets on shared points differ only in their weights. So each density is computed once, around
the mode of the mean data set, and all the log-likelihoods are one matrix product.

A data set's mode lies off the grid's centre, which a coarse product rule cannot follow. So a fine
trapezoid rule along each axis gives the integrand's conditional shape there. The grid measures only
the ratio of the marginal shape to that one, which is smooth, and is interpolated by a polynomial.

Arrays are (nodes, R). They hold base-2 logarithms in single precision, which is twice as fast, and
safe at any n because they hold only departures from the mean data set.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch, chunks
from equallywrong.core.protocols import Model
from equallywrong.marginal.estimate import COMPONENTS, UNCANCELLED, Estimate
from equallywrong.marginal.integrator import Integrand, Key, Rounds
from equallywrong.marginal.laplace import proposal, transport
from equallywrong.marginal.quadrature_rules import hermite
from equallywrong.marginal.tails import FAR_OUT, probes
from equallywrong.optimize.linalg import diagonal
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.objectives import CubeRoot, LogLikelihood
from equallywrong.optimize.submodels import Submodel

MAX_AXES = COMPONENTS // 2
"""Each axis has two components of error."""
_WIDER = 1.15
"""A grid is wider than one posterior, since the data sets' posteriors lie all around it."""
_STEP, _EXTRAPOLATED = 0.6, 6.3
"""The spacing of the trapezoid rule, and how far along it the polynomial is followed."""
_LOG_2 = math.log(2)
_MOST_INTERACTION = 0.18
"""The variance of the log ratio of marginal to conditional, for each degree of the polynomial."""
_ERROR_PER_INTERACTION = 0.06
"""The share of that variance which counts as error, for what the product rule misses off the
axes. The benchmark `stages` weighs it."""
_NEXT_DEGREE = 0.7
"""The effect of the polynomial's next degree, as a share of its last one's."""
_MOST_ERROR = 0.1
"""In a log integral. Above this the error's estimate cannot be trusted."""


@frozen(eq=False)
class _Axis:
    """Fixed matrices over an axis's L nodes: the product rule's, then the trapezoid rule's."""

    powers: Array
    """(order, order): from values at the former to the coefficients of orthonormal polynomials."""
    basis: Array
    """(L, order): those polynomials."""
    sums: Array
    """(6, L): the sums that `_along` needs."""


@frozen(eq=False)
class NodeGrid:
    """S nodes: a product rule; for each axis, that rule's nodes on it and a fine line; probes."""

    theta: Array
    """(d, 1, S)"""
    log_weights: Array
    """(S,), with the prior."""
    margins: Array
    """(the sum of the orders, the product's size): adds up the product at each node of an axis."""
    axes: tuple[_Axis, ...]
    inflation: float = 1
    """By how much its errors were found to be understated."""


@frozen(eq=False)
class SharedGrid:
    nodes: Mapping[int, NodeGrid]
    """By the index of each integrand that has a grid."""

    def rounds(self, integrand: Integrand, wanted: Callable[[], Array], key: Key) -> Rounds:
        submodel, batch = integrand.objective.submodel, integrand.objective.batch
        if grid := self.nodes.get(integrand.index):
            yield np.arange(len(batch)), _integrate(submodel, batch, grid)


@frozen(eq=False)
class Grids:
    """The grids to try for some models."""

    models: Sequence[Model]
    in_turn: tuple[SharedGrid, ...]


def lay_grid(
    objective: LogLikelihood | CubeRoot, mode: Mode, orders: Sequence[int]
) -> NodeGrid | None:
    """Around the mode of one data set; None if that mode is too irregular."""
    reach = 12 if min(orders) < 5 else 16
    line = _STEP * np.arange(-reach, reach + 1)
    axes = [_WIDER * hermite(order)[0] for order in orders]
    logs = [np.log(_WIDER * hermite(len(y))[1]) + y * y * (_WIDER**-2 - 1) / 2 for y in axes]
    index = np.indices(orders).reshape(len(orders), -1)
    points = [np.array([y[i] for y, i in zip(axes, index, strict=True)])]
    log_weights = [np.sum([log[i] for log, i in zip(logs, index, strict=True)], axis=0)]
    for direction, y, log in zip(np.eye(len(orders)), axes, logs, strict=True):
        points.append(np.outer(direction, np.r_[y, line]))
        log_weights.append(np.r_[log, np.log(_STEP / np.sqrt(2 * np.pi)) - line**2 / 2])
    y = np.hstack(points)
    with np.errstate(all="ignore"):
        plan = proposal(mode, objective.box)
        plan = evolve(plan, near=np.ones_like(plan.near))  # A line reaches further than a sphere.
        theta, log_weight = transport(plan, slice(None), y, y[0], np.arange(y.shape[1]))
    if plan.sharp[0] or not (mode.converged[0] and np.isfinite(theta + log_weight).all()):
        return None
    places = np.linalg.pinv(plan.factor[..., 0], 0) @ (theta[:, 0] - plan.mode)
    lines = np.split(places, np.cumsum([len(part) for part in log_weights]), axis=1)[1:-1]
    # Each probe stands for the room up to the next, at the mode's width along the other axes.
    volume = np.log(np.sqrt(2 * np.pi) * diagonal(plan.lower)).sum() - np.log(2 * np.pi) / 2
    far, (distance,) = probes(mode, objective.box, FAR_OUT)
    ways = distance[:, -1] > FAR_OUT
    theta = np.concatenate([theta, far[:, :, ways, 1:].reshape(len(theta), 1, -1)], axis=2)
    log_weights.append(np.log(distance[ways][:, [2, 3, 3]]).ravel())
    log_weight = np.c_[log_weight, np.full((1, len(log_weights[-1])), volume)]
    theta = theta.clip(*(bound[..., None] for bound in objective.box.inner()))
    if isinstance(objective, CubeRoot):
        theta, _, log_jacobian = objective.original(theta)
        objective, log_weight = objective.objective, log_weight + log_jacobian
    margins = [np.arange(order)[:, None] == i for order, i in zip(orders, index, strict=True)]
    return NodeGrid(
        theta,
        (log_weight + objective.submodel.log_prior(theta))[0] + np.hstack(log_weights),
        np.vstack(margins, dtype="f4"),
        tuple(_axis(along[j], line) for j, along in enumerate(lines)),
    )


def _axis(places: Array, line: Array) -> _Axis:
    """From where the product's nodes and then the line's lie, once the bounds have moved them."""
    order = len(places) - len(line)
    root = np.sqrt(hermite(order)[1])[:, None]
    standard = (places - places[:order].mean()) / (places[:order].std() + 1e-300)
    # Far out, a polynomial's highest power would outgrow the line's fall, so there it is held.
    monomials = np.vander(
        standard.clip(*standard[order:][abs(line) < _EXTRAPOLATED][[0, -1]]), order, True
    )
    orthogonal, triangle = np.linalg.qr(root * monomials[:order])
    basis = monomials @ np.linalg.pinv(triangle)
    index = np.arange(len(places)) - order
    coarse, fine, top = index < 0, index >= 0, basis[:, -1]
    ends = np.isin(index, [0, index[-1]])
    sums = [coarse, coarse * top, fine, fine * top, fine * (-1.0) ** index, ends]
    return _Axis(*(np.array(part, "f4") for part in ((root * orthogonal).T, basis, sums)))


def _integrate(submodel: Submodel, batch: Batch, grid: NodeGrid) -> Estimate:
    count, size = len(batch), grid.margins.shape[1]
    margins = np.empty((len(grid.margins), count), dtype="f4")
    with np.errstate(all="ignore"):
        log_value, terms, departures = _factors(submodel, batch, grid)
        for rows in chunks(count, size, 2**16):
            values = terms[:size] @ departures[:, rows]
            margins[:, rows] = grid.margins @ np.exp2(values, out=values)
        margins /= (total := margins.sum(axis=0) / len(grid.axes))
        log_value += np.log(total)
        found = []
        for axis in grid.axes:
            length, order = axis.basis.shape
            found.append(_along(terms[size : size + length] @ departures, margins[:order], axis))
            margins, size = margins[order:], size + length
        correction, last_degree, roughness, beyond, interaction = np.stack(found, axis=1)
        log_value += correction.sum(axis=0)
        common = np.zeros((COMPONENTS, count), dtype="f4")
        common[: len(found)], common[MAX_AXES:][: len(found)] = (
            _NEXT_DEGREE * last_degree,
            roughness,
        )
        error = np.sqrt(np.einsum("gr,gr->r", common, common))
        interaction = interaction.sum(axis=0) / (min(len(axis.powers) for axis in grid.axes) - 1)
        independent = (
            UNCANCELLED * error + _ERROR_PER_INTERACTION * interaction + beyond.sum(axis=0)
        )
        independent += np.exp2((terms[size:] @ departures).clip(-100, 100)).sum(axis=0) / total
        reliable = (interaction < _MOST_INTERACTION) & (
            np.maximum(error, independent) < _MOST_ERROR
        )
        rest = np.flatnonzero(~(reliable := reliable & np.isfinite(log_value)))
        common, independent = grid.inflation * common, grid.inflation * independent
    log_value[rest], common[:, rest], independent[rest] = 0, 0, 0
    return Estimate(log_value, common.T, independent, reliable)


def _factors(submodel: Submodel, batch: Batch, grid: NodeGrid) -> tuple[Array, Array, Array]:
    """A log level (R,), and two matrices whose product is each node's log term above it."""
    mean = np.full(len(batch), 1 / len(batch)) @ batch.weights
    densities = submodel.log_density(batch.take(slice(1)), grid.theta)[0]
    typical = densities @ mean + grid.log_weights
    top = typical[: grid.margins.shape[1]].argmax()
    terms = np.empty((1 + len(mean), len(typical)), dtype="f4")
    terms[0], terms[1:] = typical - typical[top], (densities - densities[top]).T
    departures = np.ones((len(batch), 1 + len(mean)), dtype="f4")
    np.subtract(batch.weights, mean, out=departures[:, 1:], casting="same_kind")
    return batch.weights @ densities[top] + grid.log_weights[top], terms.T / _LOG_2, departures.T


def _along(line: Array, margin: Array, axis: _Axis) -> tuple[Array, ...]:
    """The marginal is the conditional times a smooth factor, interpolated from the grid's nodes.

    Returns, each (R,): the log of the fine integral over the grid's; how much of that is due to the
    factor's highest power; the change if every second node is left out; the share that may lie
    beyond; and the variance of the log factor.
    """
    factor = np.log2(margin) - line[: len(margin)]
    powers = axis.powers @ factor
    powers[0] = 0
    mass = axis.basis @ powers
    mass += line
    np.exp2(mass.clip(-100, 127, out=mass), out=mass)  # Underflow is slow.
    coarse, coarse_top, fine, fine_top, alternating, ends = axis.sums @ mass
    # A margin whose tail is far heavier than the line's, as in a funnel, goes on past the grid.
    outer = [0, len(margin) - 1]
    heavy = (_LOG_2 * axis.basis[outer, 2:] @ powers[2:] - 1).clip(0) * margin[outer]
    return (
        np.log(fine / coarse),
        _LOG_2 * powers[-1] * (fine_top / fine - coarse_top / coarse),
        alternating / fine,
        10 * ends / fine + heavy.sum(axis=0),
        _LOG_2**2 * np.einsum("kr,kr->r", powers, powers),
    )
