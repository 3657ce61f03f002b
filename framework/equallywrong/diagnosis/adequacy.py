"""Does the winner fit? Stable support for a model that fits badly can be stably wrong.

Data are compared with data sets simulated from the fitted model. Those are not refitted, which
makes the check warn less often than its level.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch, chunks, distinct
from equallywrong.core.models import Circular
from equallywrong.core.protocols import CanSimulate, HasDiscrepancies, Model
from equallywrong.core.truths import Categorical
from equallywrong.fitted.outcomes import chances

Measures: TypeAlias = Mapping[str, Array]
"""Each discrepancy's value for each data set. Large is bad."""

LEVEL = 0.025
_CELLS = 40_000
"""Where data sets are drawn an observation at a time, a random part of about so many numbers is
checked."""


@frozen
class Discrepancy:
    name: str
    observed: float
    expected: float
    sd: float
    p_value: float
    """Allowing for the number of discrepancies that were tried."""


@frozen
class Adequacy:
    model: str
    discrepancies: tuple[Discrepancy, ...]

    @property
    def poor(self) -> bool:
        return any(one.p_value <= LEVEL for one in self.discrepancies)


def check_fit(
    model: Model, theta: Array, data: Batch, space: Categorical | None, rng: "np.random.Generator"
) -> Adequacy | None:
    """The fit to one data set at `theta`, (d,); None if it cannot be listed or drawn."""
    # Conditional models, and densities, are not probabilities of the listed outcomes.
    if space is not None and chances(model, theta[:, None], space).sum() < 1.001:
        measures = _listed(model, theta, data, space, rng)
    elif isinstance(model, CanSimulate):
        measures = _drawn(model, theta, data, rng)
    else:
        return None
    return Adequacy(model.name, _ranked(*measures))


def _ranked(observed: Measures, simulated: Measures) -> tuple[Discrepancy, ...]:
    """Each is ranked among the worst of every simulated data set (Westfall and Young).

    So however many discrepancies are tried, one can still be significant on its own.
    """
    table = np.array([np.r_[observed[name], values] for name, values in simulated.items()])
    centre, sd = table.mean(axis=1, keepdims=True), table.std(axis=1, keepdims=True)
    z = (table - centre) / (sd + 1e-9 * abs(centre) + 1e-300)
    p_values = (z.max(axis=0) >= z[:, :1] - 1e-6).mean(axis=1)
    return tuple(
        Discrepancy(name, float(row[0]), float(row[1:].mean()), float(row[1:].std()), float(p))
        for name, row, p in zip(simulated, table, p_values, strict=True)
    )


def _listed(
    model: Model, theta: Array, data: Batch, space: Categorical, rng: "np.random.Generator"
) -> tuple[Measures, Measures]:
    """Every outcome has a cell, and one more holds whatever is not listed."""
    listed = chances(model, theta[:, None], space)[0]
    chance = np.r_[listed, max(0, 1 - listed.sum())]
    _, labels = distinct(np.concatenate([space.points, data.points]))
    cell = np.full(len(labels), len(listed))
    cell[labels[: len(listed)]] = np.arange(len(listed))
    counts = np.bincount(cell[labels[len(listed) :]], data.weights[0], minlength=len(chance))
    n = round(counts.sum())

    def measure(counts: Array) -> dict[str, Array]:
        ratio = np.maximum(counts, 1e-300) / np.maximum(n * chance, 1e-100)
        result = {"deviance": 2 * (counts * np.log(ratio)).sum(axis=1)}
        if space.points.ndim == 1 and len(listed) > 2:
            result["Kolmogorov distance"] = abs((counts / n - chance).cumsum(axis=1)).max(axis=1)
        return result

    return measure(counts[None]), measure(rng.multinomial(n, chance / chance.sum(), 1999))


def _drawn(
    model: CanSimulate, theta: Array, data: Batch, rng: "np.random.Generator"
) -> tuple[Measures, Measures]:
    if isinstance(model, Circular):
        data = evolve(data, points=model.wrapped(data.points, theta))
    width = data.points[0].size
    if data.n[0] > (most := int(np.clip(_CELLS // width, 1000, 5000))):
        counts = np.rint(data.weights[0]).astype(int)
        counts = rng.multivariate_hypergeometric(counts, most)
        data = Batch(data.points[counts > 0], counts[counts > 0])

    def draw(count: int) -> Batch:
        return model.simulate(
            rng, np.repeat(theta[:, None], count, axis=1), data.take(np.zeros(count, dtype=int))
        )

    measure: Callable[[Batch], Measures]
    if isinstance(model, HasDiscrepancies):
        measure = model.discrepancies
    else:
        pool = draw(max(20, 50_000 // int(data.n[0])))
        order = np.sort(_columns(pool).reshape(-1, width), axis=0)
        cuts = order[np.linspace(0, len(order) - 1, 201).astype(int)[1:-1]]
        measure = partial(_distances, cuts, order)
    count = 999 if data.n[0] * width < 2000 else 199
    parts = [
        measure(draw(part.stop - part.start))
        for part in chunks(count, int(data.n[0]) * width, 10**6)
    ]
    simulated = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return measure(data), simulated


def _columns(batch: Batch) -> Array:
    """(R, n, columns): the observations, one by one."""
    points = (
        np.broadcast_to(batch.points, (len(batch), *batch.points.shape))
        if batch.shared
        else batch.points
    )
    counts = np.rint(batch.weights).astype(int)
    flat = np.repeat(points.reshape(counts.size, -1), counts.ravel(), axis=0)
    return flat.reshape(len(batch), -1, flat.shape[1])


def _distances(cuts: Array, pool: Array, batch: Batch) -> dict[str, Array]:
    """For each column, Anderson and Darling's distance from the model, summed over the `cuts`."""
    observations = np.sort(_columns(batch), axis=1)
    n, width = observations.shape[1:]

    def below(ordered: Array, j: int) -> Array:
        return np.searchsorted(ordered[:, j], cuts[:, j], side="right") / len(ordered)

    result = {}
    for j in range(width):
        expected, seen = below(pool, j), np.array([below(own, j) for own in observations])
        name = "Anderson-Darling distance" + (f" of column {j + 1}" if width > 1 else "")
        squares = (seen - expected) ** 2 / (expected * (1 - expected) + 1e-4)
        result[name] = n * squares.mean(axis=1)
    return result
