"""Search over n for where the posterior is overconfident, and where it becomes reliable."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import frozen

from equallywrong.asymptotics.accuracy import approximation_error, probability_error
from equallywrong.asymptotics.horizon import probability_behind
from equallywrong.asymptotics.limits import posteriors
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import MAX_SIZE, Array, wins
from equallywrong.core.protocols import HasOutcomes
from equallywrong.forecasts.draws import UNUSABLE_ERROR, Draws, affordable, simulated
from equallywrong.simulation.exact import exact_posteriors
from equallywrong.simulation.statistics import Row, statistics

_EXACT_UNTIL = 100_000
_GRID = [round(10 ** (k / 2)) for k in range(2 * round(math.log10(MAX_SIZE)) + 1)]
_SMALLEST, _SMALL = 10, 1000
"""The least n that is approximated or simulated, and the most that may be left unsearched."""
_CERTAIN = 0.998
"""A mean posterior of the leader above which a larger n changes nothing."""
_TIE_CONVERGED = 1e7
"""At an exact tie, the posterior's distribution is taken to be its limit from this n on."""
_GAP_PRECISION = 0.03
"""A size goes as 1/gap², so a larger relative error in a gap leaves it one significant digit."""
_JUMP_MARGIN = 1.2
"""The steps of an exact probability vary with n, so allow for one this much above the current."""


@frozen
class Scan:
    """What the search found. `Forecast` describes each part; `overconfident` is its `twilight`."""

    first: int | None
    overconfident: tuple[float, float] | None
    reliable_from: float | None
    unsearched: tuple[float, float] | None
    curve: tuple[Row, ...]


class _Margin(NamedTuple):
    """The signed distance of a probability from its level, at one n."""

    value: float
    """Positive where the condition holds."""
    jump: float
    """The most that one data set adds to an exact probability; 0 for any other."""
    digits: int
    """The significant digits that an n found from inexact probabilities deserves."""


_Condition: TypeAlias = Callable[[int], _Margin]
_DrawsAt: TypeAlias = Callable[[int], Draws]


def scan(pseudo_true: PseudoTrueFits, support: float, level: float, seed: int) -> Scan:
    """Search a logarithmic grid of n, and refine each boundary by bisection."""
    # Enough draws for about twenty to show an event as rare as the level, or ten if simulated.
    count = 2 ** max(11, math.ceil(math.log2(20 / level)))
    simulated_count = max(500, round(10 / level))
    best, first = pseudo_true.best, _first_approximated(pseudo_true)
    digits = 1 if _gaps_are_uncertain(pseudo_true) else 2

    @cache
    def draws_at(n: int) -> Draws:
        if n < first:
            return simulated(pseudo_true, n, simulated_count, seed)
        return _without_simulation(pseudo_true, n, count, seed)

    def margin(n: int, event: Array, sign: int) -> _Margin:
        draws = draws_at(n)
        parts = draws.probability * event
        jump = float(parts.max()) if draws.source == "exact" else 0.0
        return _Margin(sign * (float(parts.sum()) - level), jump, 1 if n < first else digits)

    def overconfidence(n: int) -> _Margin:
        posterior = draws_at(n).posterior
        wrong = posterior if best is None else np.delete(posterior, best, axis=1)
        return margin(n, wrong.max(axis=1) > support, 1)

    def reliable(n: int) -> _Margin:
        return margin(n, 1 - wins(draws_at(n).posterior)[:, best], -1)

    grid, unsearched = _until_converged(pseudo_true, first, draws_at), None
    if first > _SMALL or (best is not None and all(reliable(n).value > 0 for n in grid)):
        smaller, unsearched = _simulated_sizes(pseudo_true, first, simulated_count, level, draws_at)
        grid, unsearched = smaller + grid, unsearched if smaller or first > _SMALL else None
    if not grid:
        return Scan(None, None, None, unsearched, ())
    open_ended = unsearched is not None and math.isinf(unsearched[1])
    overconfident = _interval_where(overconfidence, grid)
    if overconfident and open_ended:
        overconfident = overconfident[0], min(overconfident[1], grid[-1])
    return Scan(
        grid[0],
        overconfident,
        None if best is None or open_ended else _onset(reliable, grid),
        unsearched,
        tuple(row for n in grid for row in _curve(pseudo_true, n, draws_at(n))),
    )


def _enumerable(pseudo_true: PseudoTrueFits, n: int) -> HasOutcomes | None:
    """The truth, if its data sets of size n can be listed quickly."""
    truth = pseudo_true.comparison.truth
    return truth if isinstance(truth, HasOutcomes) and n <= _EXACT_UNTIL else None


def _without_simulation(pseudo_true: PseudoTrueFits, n: int, count: int, seed: int) -> Draws:
    if (truth := _enumerable(pseudo_true, n)) is None:
        posterior, failed = posteriors(pseudo_true, n, count, seed)
        return Draws(posterior, np.full(len(failed), 1 / len(failed)), failed, "approximation")
    values, probabilities, failures = zip(*exact_posteriors(pseudo_true, truth, n), strict=True)
    probability = np.concatenate(probabilities, axis=1)[0]
    return Draws(np.concatenate(values), probability, np.concatenate(failures), "exact")


def _first_approximated(pseudo_true: PseudoTrueFits) -> float:
    """The least n of the grid that needs no simulation."""

    def usable(n: int) -> bool:
        exact = _enumerable(pseudo_true, n) is not None
        return exact or (n >= _SMALLEST and approximation_error(pseudo_true, n) < UNUSABLE_ERROR)

    return next(filter(usable, _GRID), math.inf)


def _gaps_are_uncertain(pseudo_true: PseudoTrueFits) -> bool:
    """Whether inexact expectations leave any gap in divergence imprecise."""
    return any(
        0 < _GAP_PRECISION * gap < pseudo_true.nodes.error(pseudo_true.contrast(i))
        for i, gap in enumerate(pseudo_true.gaps)
    )


def _until_converged(pseudo_true: PseudoTrueFits, first: float, draws_at: _DrawsAt) -> list[int]:
    """Sizes from the `first` to the one past which nothing changes."""

    def converged(n: int) -> bool:
        if n < _SMALL or pseudo_true.rivals(n) != pseudo_true.rivals(math.inf):
            return False
        certain = draws_at(n).posterior.max(axis=1) @ draws_at(n).probability > _CERTAIN
        return bool(certain or (n >= _TIE_CONVERGED and not pseudo_true.gaps.any()))

    last = next((n for n in _GRID if n >= first and converged(n)), _GRID[-1])
    return [n for n in _GRID if first <= n <= last]


def _simulated_sizes(
    pseudo_true: PseudoTrueFits, first: float, count: int, level: float, draws_at: _DrawsAt
) -> tuple[list[int], tuple[float, float] | None]:
    """Sizes below the `first` to simulate, and the range that is then left unsearched, if any."""
    sizes, winner = [n for n in _GRID if _SMALLEST <= n < first], pseudo_true.best
    rivals = [i for i, fit in enumerate(pseudo_true.fits) if fit.model != winner]

    def stays_ahead(later: list[int]) -> bool:
        return pseudo_true.fits[0].model == winner and all(
            pseudo_true.gaps[i]
            and probability_behind(pseudo_true.contrast(i), n, pseudo_true.nodes) < level
            for i in rivals
            for n in later
        )

    for j, n in enumerate(sizes):
        if affordable(pseudo_true, n) < count or draws_at(n).failed.mean() > level:
            return sizes[:j], (sizes[j - 1] if j else 1, first)
        certain = winner is not None and draws_at(n).posterior[:, winner].mean() > _CERTAIN
        if certain and stays_ahead(sizes[j + 1 :]):
            return sizes[: j + 1], None
    return sizes, None


def _curve(pseudo_true: PseudoTrueFits, n: int, draws: Draws) -> list[Row]:
    values = statistics(draws.posterior, pseudo_true.comparison.names, pseudo_true.best)
    table = np.array(list(values.values()), dtype=float)
    means = table @ draws.probability
    if draws.source == "simulation":
        errors = table.std(axis=1) / np.sqrt(len(draws.probability))
    else:
        bias = 0.0 if draws.source == "exact" else approximation_error(pseudo_true, n)
        errors = probability_error(means, bias)
    return [
        Row(n, "posterior", name, float(mean), float(error + draws.probability @ draws.failed))
        for name, mean, error in zip(values, means, errors, strict=True)
    ]


def _interval_where(condition: _Condition, grid: list[int]) -> tuple[float, float] | None:
    """The interval of n in which the condition holds, around its largest margin."""
    strongest = max(grid, key=condition)
    if condition(strongest).value <= 0:
        return None
    start = _boundary(condition, [n for n in reversed(grid) if n <= strongest])
    end = _boundary(condition, [n for n in grid if n >= strongest])
    return start or float(grid[0]), end or math.inf


def _onset(condition: _Condition, grid: list[int]) -> float | None:
    """The n from which the condition always holds."""
    if condition(grid[-1]).value <= 0:
        return None
    return _boundary(condition, grid[::-1]) or float(grid[0])


def _boundary(condition: _Condition, path: list[int]) -> float | None:
    """The last n before the condition first fails, along a path that starts where it holds."""
    failing = next((j for j, n in enumerate(path) if condition(n).value <= 0), None)
    if failing is None:
        return None
    inside, outside = path[failing - 1], path[failing]
    if abs(_GRID.index(inside) - _GRID.index(outside)) > 1:  # Nothing between can be computed.
        return float(inside)
    ends = condition(inside), condition(outside)
    exact = max(inside, outside) <= _EXACT_UNTIL and any(end.jump for end in ends)
    digits = min(end.digits for end in ends)
    while abs(inside - outside) > (1 if exact else max(1, 0.2 * inside * (3 - digits) ** 2)):
        low, high = sorted((inside, outside))
        middle = int(np.clip(round(math.sqrt(low * high)), low + 1, high - 1))
        inside, outside = (middle, outside) if condition(middle).value > 0 else (inside, middle)
    if exact:
        return float(_last_crossing(condition, inside, path[0]))
    above, below = condition(inside).value, condition(outside).value
    crossing = inside + (outside - inside) * above / (above - below)
    return float(round(float(f"{crossing:.{digits}g}")))


def _last_crossing(condition: _Condition, boundary: int, origin: int) -> int:
    """Find the last crossing of a level by a probability that is not monotone in n.

    With discrete data the probability oscillates. Step toward `origin` until the margin exceeds any
    one step.
    """
    step = 1 if origin > boundary else -1
    for n in range(boundary + step, origin + step, step):
        value, jump, _ = condition(n)
        if value <= 0:
            boundary = n + step
        elif value > _JUMP_MARGIN * jump or (jump < 1e-4 and abs(n - boundary) > 3):
            break
    return boundary
