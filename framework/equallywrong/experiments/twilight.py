"""Search over n for where the posterior is overconfident, and where it becomes reliable."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import frozen

from equallywrong.base.data import MAX_SIZE, Array, wins
from equallywrong.base.protocols import HasOutcomes
from equallywrong.experiments.exact import exact_posteriors
from equallywrong.experiments.statistics import Row, statistics
from equallywrong.theory.asymptotic import approximation_error, posteriors, share_error
from equallywrong.theory.landscape import Landscape

_EXACT_UNTIL = 100_000
_GRID = [round(10 ** (k / 2)) for k in range(2 * round(math.log10(MAX_SIZE)) + 1)]


@frozen
class Scan:
    """What the search found. `Forecast` describes each part."""

    first: int
    twilight: tuple[float, float] | None
    reliable_from: float | None
    curve: tuple[Row, ...]


@frozen(eq=False)
class _Outcomes:
    """The distribution of the posterior at one n."""

    posterior: Array
    """(R, K)"""
    chance: Array
    """(R,)"""
    exact: bool


class _Margin(NamedTuple):
    """How safely a condition on a probability holds at one n."""

    value: float
    """Positive where it holds."""
    tooth: float
    """The most that one data set adds to an exact probability; 0 for an approximate one."""


_Condition: TypeAlias = Callable[[int], _Margin]


def scan(landscape: Landscape, support: float, level: float, seed: int) -> Scan:
    # Enough draws for about twenty to show an event as rare as the level.
    draws = 2 ** max(11, math.ceil(math.log2(20 / level)))
    outcomes = cache(partial(_outcomes, landscape, draws, seed))
    best = landscape.best

    def overconfident(n: int) -> _Margin:
        posterior = outcomes(n).posterior
        wrong = posterior if best is None else np.delete(posterior, best, axis=1)
        chance, tooth = _chance(outcomes(n), wrong.max(axis=1) > support)
        return _Margin(chance - level, tooth)

    def reliable(n: int) -> _Margin:
        chance, tooth = _chance(outcomes(n), 1 - wins(outcomes(n).posterior)[:, best])
        return _Margin(level - chance, tooth)

    grid = _grid(landscape, outcomes)
    return Scan(
        grid[0],
        _stretch(overconfident, grid),
        None if best is None else _onset(reliable, grid),
        tuple(row for n in grid for row in _curve(landscape, n, outcomes(n))),
    )


def _listable(landscape: Landscape, n: int) -> HasOutcomes | None:
    """The truth, if its data sets of size n can be listed quickly."""
    truth = landscape.comparison.truth
    return truth if isinstance(truth, HasOutcomes) and n <= _EXACT_UNTIL else None


def _outcomes(landscape: Landscape, draws: int, seed: int, n: int) -> _Outcomes:
    if (truth := _listable(landscape, n)) is None:
        return _Outcomes(posteriors(landscape, n, draws, seed)[0], np.full(draws, 1 / draws), False)
    posterior, chance, _ = zip(*exact_posteriors(landscape, truth, n), strict=True)
    return _Outcomes(np.concatenate(posterior), np.concatenate(chance, axis=1)[0], True)


def _chance(outcomes: _Outcomes, event: Array) -> tuple[float, float]:
    """The probability of an event, (R,), and its tooth."""
    parts = outcomes.chance * event
    return float(parts.sum()), float(parts.max()) if outcomes.exact else 0.0


def _grid(landscape: Landscape, outcomes: Callable[[int], _Outcomes]) -> list[int]:
    """Sizes from the first that can be forecast to the one past which nothing changes."""

    def usable(n: int) -> bool:
        exact = _listable(landscape, n) is not None
        return exact or (n >= 10 and approximation_error(landscape, n) < 0.1)

    def settled(n: int) -> bool:
        if n < 1000 or landscape.rivals(n) != landscape.rivals(math.inf):
            return False
        certain = outcomes(n).posterior.max(axis=1) @ outcomes(n).chance > 0.998
        return bool(certain or (n >= 1e7 and not landscape.gaps.any()))

    first = next(filter(usable, _GRID), _GRID[-1])
    last = next((n for n in _GRID if n >= first and settled(n)), _GRID[-1])
    return [n for n in _GRID if first <= n <= last]


def _curve(landscape: Landscape, n: int, outcomes: _Outcomes) -> list[Row]:
    values = statistics(outcomes.posterior, landscape.comparison.names, landscape.best)
    shares = np.array(list(values.values()), dtype=float) @ outcomes.chance
    errors = share_error(shares, 0.0 if outcomes.exact else approximation_error(landscape, n))
    return [
        Row(n, "posterior", name, float(share), float(error))
        for name, share, error in zip(values, shares, errors, strict=True)
    ]


def _stretch(condition: _Condition, grid: list[int]) -> tuple[float, float] | None:
    """The unbroken range of n around the one at which the condition holds best."""
    peak = max(grid, key=condition)
    if condition(peak).value <= 0:
        return None
    start = _edge(condition, [n for n in reversed(grid) if n <= peak])
    end = _edge(condition, [n for n in grid if n >= peak])
    return start or float(grid[0]), end or math.inf


def _onset(condition: _Condition, grid: list[int]) -> float | None:
    """The n from which the condition always holds."""
    if condition(grid[-1]).value <= 0:
        return None
    return _edge(condition, grid[::-1]) or float(grid[0])


def _edge(condition: _Condition, path: list[int]) -> float | None:
    """The last n before the condition first fails, along a path that starts where it holds."""
    failing = next((j for j, n in enumerate(path) if condition(n).value <= 0), None)
    if failing is None:
        return None
    inside, outside = path[failing - 1], path[failing]
    exact = max(inside, outside) <= _EXACT_UNTIL and any(
        condition(n).tooth for n in (inside, outside)
    )
    while abs(inside - outside) > (1 if exact else max(1, 0.2 * inside)):
        low, high = sorted((inside, outside))
        middle = int(np.clip(round(math.sqrt(low * high)), low + 1, high - 1))
        inside, outside = (middle, outside) if condition(middle).value > 0 else (inside, middle)
    if exact:
        return float(_clear_of_teeth(condition, inside, path[0]))
    above, below = condition(inside).value, condition(outside).value
    crossing = inside + (outside - inside) * above / (above - below)
    return float(round(float(f"{crossing:.2g}")))  # Further digits would be noise.


def _clear_of_teeth(condition: _Condition, edge: int, origin: int) -> int:
    """Whole counts make a probability a sawtooth in n, so it can cross a level many times.

    Go back toward the origin until no tooth could reach the level, and keep the last crossing.
    """
    step = 1 if origin > edge else -1
    for n in range(edge + step, origin + step, step):
        value, tooth = condition(n)
        if value <= 0:
            edge = n + step
        elif value > 1.2 * tooth or (tooth < 1e-4 and abs(n - edge) > 3):
            break
    return edge
