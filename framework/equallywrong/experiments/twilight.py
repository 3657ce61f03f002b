"""Search over n for where the posterior is overconfident, and where it becomes reliable."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from attrs import frozen

from equallywrong.base.data import MAX_SIZE, Array, wins
from equallywrong.base.protocols import HasOutcomes
from equallywrong.experiments.exact import exact_posteriors
from equallywrong.experiments.statistics import Row, statistics
from equallywrong.theory.asymptotic import approximation_error, posteriors
from equallywrong.theory.landscape import Landscape

_EXACT_UNTIL = 100_000
_GRID = [round(10 ** (k / 2)) for k in range(2 * round(math.log10(MAX_SIZE)) + 1)]


@frozen
class Scan:
    first: int
    twilight: tuple[float, float] | None
    reliable_from: float | None
    curve: tuple[Row, ...]


def scan(landscape: Landscape, support: float, level: float, seed: int) -> Scan:
    truth, names, best = landscape.comparison.truth, landscape.comparison.names, landscape.best

    def exact(n: float) -> bool:
        return isinstance(truth, HasOutcomes) and n <= _EXACT_UNTIL

    @cache
    def outcomes(n: int, draws: int) -> tuple[Array, Array]:
        """Posteriors, and their chances."""
        if isinstance(truth, HasOutcomes) and exact(n):
            parts = [
                (found, chance[0]) for found, chance, _ in exact_posteriors(landscape, truth, n)
            ]
            return np.concatenate([p for p, _ in parts]), np.concatenate([c for _, c in parts])
        return posteriors(landscape, n, draws, seed)[0], np.full(draws, 1 / draws)

    def misled(posterior: Array) -> Array:
        rivals = posterior if best is None else np.delete(posterior, best, axis=1)
        return np.asarray(rivals.max(axis=1) > support)

    def beaten(posterior: Array) -> Array:
        return np.asarray(1 - wins(posterior)[:, best])

    def excess(event: Callable[[Array], Array]) -> Callable[[int, int], tuple[float, float]]:
        def at(n: int, draws: int) -> tuple[float, float]:
            """The event's chance above the level, and the most that one outcome adds to it."""
            posterior, chance = outcomes(n, draws)
            parts = chance * event(posterior)
            return float(parts.sum()) - level, float(parts.max()) if exact(n) else 0.0

        return at

    draws = 2 ** max(10, math.ceil(math.log2(10 / level)))
    first = next(
        (n for n in _GRID if exact(n) or (n >= 10 and approximation_error(landscape, n) < 0.1)),
        _GRID[-1],
    )
    grid, curve = [], []
    for n in (n for n in _GRID if n >= first):
        grid.append(n)
        posterior, chance = outcomes(n, draws)
        error = 0.0 if exact(n) else approximation_error(landscape, n)
        for name, values in statistics(posterior, names, best).items():
            share = float(chance @ values)
            curve.append(
                Row(
                    n,
                    "posterior",
                    name,
                    share,
                    error * min(1, 3 * math.sqrt(abs(share * (1 - share)))),
                )
            )
        # Past this point nothing changes: the winner has won, or a tie has run its course.
        settled = posterior.max(axis=1) @ chance > 0.998 or (n >= 1e7 and not landscape.gaps.any())
        if settled and n >= 1000 and landscape.rivals(n) == landscape.rivals(math.inf):
            break

    over = [excess(misled)(n, draws)[0] for n in grid]
    twilight = None
    if over[peak := int(np.argmax(over))] > 0:
        before = [n for n, value in zip(grid[:peak], over, strict=False) if value <= 0]
        after = [n for n, value in zip(grid[peak:], over[peak:], strict=True) if value <= 0]
        twilight = (
            _edge(excess(misled), grid[grid.index(before[-1]) + 1], before[-1], grid[peak], draws)
            if before
            else first,
            _edge(excess(misled), grid[grid.index(after[0]) - 1], after[0], grid[peak], draws)
            if after
            else math.inf,
        )
    reliable = None
    if best is not None:
        bad = [j for j, n in enumerate(grid) if excess(beaten)(n, draws)[0] > 0]

        def margin(n: int, draws: int) -> tuple[float, float]:
            value, jump = excess(beaten)(n, draws)
            return -value, jump

        if not bad:
            reliable = float(first)
        elif bad[-1] + 1 < len(grid):
            reliable = _edge(margin, grid[bad[-1] + 1], grid[bad[-1]], grid[-1], draws)
    return Scan(first, twilight, reliable, tuple(curve))


def _edge(
    margin: Callable[[int, int], tuple[float, float]],
    inside: int,
    outside: int,
    deep: int,
    draws: int,
) -> float:
    """The last n, going from `deep` by way of `inside` to `outside`, with a positive margin."""
    stepwise = margin(inside, draws)[1] > 0 and max(inside, outside) <= _EXACT_UNTIL
    while abs(inside - outside) > (1 if stepwise else max(1, 0.2 * inside)):
        middle = min(
            max(round(math.sqrt(inside * outside)), min(inside, outside) + 1),
            max(inside, outside) - 1,
        )
        inside, outside = (
            (middle, outside) if margin(middle, 2 * draws)[0] > 0 else (inside, middle)
        )
    if not stepwise:
        above, below = (margin(n, 2 * draws)[0] for n in (inside, outside))
        part = min(1, max(0, above / (above - below))) if above > below else 0.5
        return float(round(float(f"{inside + part * (outside - inside):.2g}")))
    # Whole counts make the chance a sawtooth, so go back until no tooth can reach the level.
    step, n = (1 if deep > outside else -1), inside
    while n != deep:
        n += step
        value, tooth = margin(n, 2 * draws)
        if value <= 0:
            inside = n + step
        elif value > 1.2 * tooth or (tooth < 1e-4 and abs(n - inside) > 3):
            break
    return float(inside)
