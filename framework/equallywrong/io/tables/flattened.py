"""Refuse columns that hold every posterior draw of every observation, end to end.

They would pass for a huge sample. Folded at the right length, such a column is a matrix in which
each observation keeps much the same value through all the draws. The observations come in cycles if
it was flattened draw by draw, and otherwise in runs. A model that fits all observations about alike
gives them no such levels, but they still move together from draw to draw, with the parameters.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError

_FEWEST_ROWS, _FEWEST_OBSERVATIONS, _FEWEST_CYCLES, _SHORTEST_RUN = 200, 5, 4, 20
_SCREENED = 40
"""Draws, and ten times as many observations, that show how much of the variance is between them."""
_SLIGHT, _ALIKE, _VERY_ALIKE = 0.05, 0.5, 0.9
"""Intraclass correlations. That of draws is about 1 / (1 + 2 parameters / observations)."""
_NEAR_BEST, _MOST_TRIED = 0.8, 3
"""Any multiple of the right length folds well too, so the shortest good ones are tried."""
_LONGEST_SEASON, _LONG_RUN = 31, 100
"""Shorter cycles may be a series' seasons, and shorter runs a subject's rows."""
_JUMP = 2
"""Between runs, relative to the steps within them. Sorted data and smooth series have none."""
_MOST_DRIFT = 0.5
"""The squared gap between the means of two halves, over the variance. Sorted data have 3."""
_LOW_RANK = 0.15
"""Observations' mean squared correlation over draws, past chance. It is 1 / parameters."""
_CORRELATED_DRAWS, _PAST_CHANCE, _FAINT = 400, 3, 0.01
"""Over so many draws, that correlation is real if it is so many times chance, and past the last."""
_LAGS = 0.11, 0.11, 0.17, 0.23
"""Shares of the draws. A season comes back into phase at about one of these distances."""
_NEGATIVE = 0.2
"""The share of that mean from negative pairs. Draws have about half, and a cluster's rows none."""
_SMOOTH = 0.2
"""Steps between neighbouring draws, relative to distant ones. Sorted data take smaller steps."""
_UNRELATED, _SAME_SURPRISES = 0.3, 0.9
"""Correlations of two models. Rivals on real rows mostly pass the second. Separate samplers stay
under the first, unless they share a seed."""
_NOISE_FREE = 1e-5
"""An eigenvalue of correlations that only rounding keeps from 0."""
_CANCELLING, _CANCELLING_ERRORS = 0.8, 4
"""Near a posterior's mode the scores cancel, so a draw's total has half the variance that
independent rows would give it. The ratio must be under the first, and so many errors under 1."""
_SAMPLE_COLUMN = r"(?i)\.?(chain|draw|iter|iteration)(__)?"
"""As xarray, CmdStanPy and R's `posterior` name them."""
_UNLESS_REPEATED = (
    " If they are repeated measurements, give the subjects to --groups (in Python, `groups`)."
)


def draw_columns(header: Sequence[Any]) -> list[int]:
    """The places of the columns that number chains and draws, if there are both."""
    names = [re.fullmatch(_SAMPLE_COLUMN, str(name)) for name in header]
    found = {k: name[1].lower() for k, name in enumerate(names) if name}
    return list(found) if "chain" in found.values() and len(set(found.values())) > 1 else []


def refuse_repeated_draws(columns: Sequence[Sequence[Any]]) -> None:
    """The `draw_columns` of a long table give it away, in any order of its rows."""
    if columns and (draws := len(set(zip(*columns, strict=True)))) < len(columns[0]):
        raise _flattened(len(columns[0]), draws, "")


def refuse_flattened(values: Array) -> None:
    """The values are (N, K). The two leading models decide."""
    if (total := len(values)) < _FEWEST_ROWS:
        return
    columns = np.ascontiguousarray(values.T[np.argsort(-values.sum(axis=0))[:2]])
    if not np.isfinite(columns).all():
        return
    small = [d for d in range(1, math.isqrt(total) + 1) if total % d == 0]
    sizes = [n for n in sorted({*small, *(total // d for d in small)}) if n >= _FEWEST_OBSERVATIONS]
    cycles = [columns.reshape(2, -1, n) for n in sizes if total >= _FEWEST_CYCLES * n]
    runs = [columns.reshape(2, n, -1).mT for n in sizes if total >= _SHORTEST_RUN * n]
    for foldings in cycles, runs:
        alike = np.array([_intraclass_correlations(f) for f in foldings]).reshape(-1, 2)
        mean = alike.mean(axis=1)
        tried = np.flatnonzero(mean > max(_SLIGHT, _NEAR_BEST * mean.max(initial=0)))
        for k in tried[:_MOST_TRIED]:
            seasonal = foldings[tried[0]].shape[2] <= _LONGEST_SEASON
            if _look_like_draws(foldings[k], alike[k].min(), foldings is runs, seasonal):
                raise _flattened(total, foldings[k].shape[1], _UNLESS_REPEATED)
    # A matrix of low rank has it both ways up, so this does not show which are the draws.
    if any(map(_share_parameters, cycles + runs)):
        raise _flattened(total, None, _UNLESS_REPEATED)


def _flattened(rows: int, draws: int | None, unless: str) -> InputError:
    what = "posterior draws"
    if draws:
        what = f"{draws:,} {what} of {round(rows / draws):,} observations"
    return InputError(
        f"The {rows:,} rows look like {what}, flattened. Give each model's draws as an array or a "
        f"file of its own, with a row for each draw and a column for each observation.{unless}"
    )


def _intraclass_correlations(folded: Array) -> Array:
    """The share of each model's variance that lies between the observations of (2, draws, n)."""
    # Not at a fixed step, which may match a period in the rows.
    rng, (_, draws, n) = np.random.default_rng(0), folded.shape
    rows = rng.choice(draws, (min(draws, _SCREENED), 1), replace=False)
    part = folded[:, rows, rng.choice(n, min(n, 10 * _SCREENED), replace=False)]
    within, whole = part.var(axis=1, ddof=1).mean(axis=1), part.var(axis=(1, 2))
    return np.asarray((whole - within) / (whole + 1e-100))


def _look_like_draws(folded: Array, alike: float, in_runs: bool, seasonal: bool) -> bool:
    draws = folded.shape[1]
    # Discrete data repeat exactly, as does a model without parameters.
    first = folded[:, :_LONG_RUN, :_SCREENED]
    moves = np.ptp(first, axis=1) > 0
    varied = (moves.mean(axis=1) > 0.5) & [len(np.unique(m)) > _SCREENED for m in first]
    if not varied.any():
        return False
    unrelated = draws >= _SHORTEST_RUN and _agreement(first) < _UNRELATED
    folded, first = folded[varied], first[varied]
    if not in_runs and alike > (_VERY_ALIKE if seasonal else _ALIKE):
        return True
    if in_runs and alike > _VERY_ALIKE and draws >= _LONG_RUN:
        jumps = np.median(abs(folded[:, 0, 1:] - folded[:, -1, :-1]))
        if jumps > _JUMP * abs(np.diff(first, axis=1)).mean():
            return True
    if any(map(_drifts, folded)):
        return False
    correlations = np.corrcoef(first[0].T[moves[varied][0]])
    squares = np.mean(correlations[np.triu_indices(len(correlations), 1)] ** 2)
    low_rank = squares > _LOW_RANK + 2 / first.shape[1]
    if low_rank and alike > _ALIKE:
        return True
    if unrelated and not in_runs and alike > _SLIGHT and (low_rank or not seasonal):
        return True
    most = min(1 - _CANCELLING_ERRORS * math.sqrt(2 / draws), _CANCELLING)
    return all(model.sum(axis=1).var() < most * model.var(axis=0).sum() for model in folded)


def _agreement(folded: Array) -> float:
    """The size of the two models' correlation, about each observation's own means."""
    a, b = folded - folded.mean(axis=1, keepdims=True)
    return float(abs(np.vdot(a, b)) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-100))


def _drifts(model: Array) -> bool:
    early, late = (half.mean(axis=0) for half in np.array_split(model, 2))
    return bool(((early - late) ** 2).sum() > _MOST_DRIFT * model.var(axis=0).sum())


def _share_parameters(folded: Array) -> bool:
    """Whether the observations of (2, draws, n) move as common parameters would move them."""
    _, draws, n = folded.shape
    if draws < _SHORTEST_RUN:
        return False
    # At a fixed step, so that a season stays periodic.
    rows = folded[:, :: -(-draws // _CORRELATED_DRAWS)]
    part = rows[..., np.random.default_rng(0).choice(n, min(n, _SCREENED, draws // 2), False)]
    if (agreement := _agreement(part)) > _SAME_SURPRISES:
        return False
    suspect = agreement < _UNRELATED and _intraclass_correlations(part).min() > _SLIGHT
    found = []
    for model in part:
        # Observations with the same data are copies, and discrete data take few values.
        model = model[:, np.unique(model.sum(axis=0), return_index=True)[1]]
        model = model[:, np.ptp(model, axis=0) > 0]
        if model.shape[1] >= _FEWEST_OBSERVATIONS and len(np.unique(model)) > 2 * len(model):
            found.append(_move_together(model, suspect))
    return bool(found) and all(found)


def _move_together(model: Array, suspect: bool) -> bool:
    """Whether the columns correlate past chance, and not as those of a series or clusters do.

    Less is asked of a table that is already `suspect`: the observations keep levels of their own,
    and about those the two models are unrelated.
    """
    margin = 1 / 2 if suspect else 1
    z = (model - model.mean(axis=0)) / (model.std(axis=0) * math.sqrt(len(model)))
    correlations, k = z.T @ z, len(z)
    pairs = correlations[np.triu_indices(len(correlations), 1)]
    if (squares := np.mean(pairs**2)) < margin * (_PAST_CHANCE / k + _FAINT):
        return False
    # Distant draws are unrelated, but a season keeps its correlations at any distance.
    lags = [round(k * share) + i for i, share in enumerate(_LAGS)]
    chance = max(np.mean((z[lag:].T @ z[:-lag] * k / (k - lag)) ** 2) for lag in lags)
    smooth = abs(np.diff(z, axis=0)).mean() < _SMOOTH * abs(z - np.roll(z, k // 2, axis=0)).mean()
    if squares < margin * (_PAST_CHANCE * chance + _FAINT) or smooth or _drifts(model):
        return False
    both_signs = np.mean(pairs.clip(max=0) ** 2) - chance / 2 > _NEGATIVE * (squares - chance)
    noise_free = np.median(np.linalg.eigvalsh(correlations)) < _NOISE_FREE
    return bool(suspect or both_signs or noise_free)
