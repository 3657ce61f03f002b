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
from equallywrong.fitted.outcomes import outcome_probabilities

Measures: TypeAlias = Mapping[str, Array]
"""Each discrepancy's value for each data set. Large is bad."""

LEVEL = 0.025
"""Half of 5%, so that false warnings stay under 5% despite the Monte Carlo error of p."""
_CELLS = 40_000
"""Where data sets are drawn an observation at a time, a random part of about so many numbers is
checked."""
_CHUNK_CELLS = 10**6
"""The simulated numbers that are held in memory at once."""
_REFERENCE_DRAWS = 50_000
"""The observations that estimate the model's distribution function, to about 0.002."""


@frozen
class Discrepancy:
    """A test statistic of the data, with its mean and standard deviation under the model."""

    name: str
    observed: float
    expected: float
    sd: float
    p_value: float
    """Allowing for the number of discrepancies that were tried."""


@frozen
class Adequacy:
    """The result of `check_fit`.

    Attributes
    ----------
    model : str
        The model that was checked.
    discrepancies : tuple of Discrepancy
        Each has a `name`, its `observed` and `expected` values, an `sd` and a `p_value`.
    failed : tuple of str
        The names of those whose p-value, adjusted for their number, is at most 0.025.
    poor : bool
        Whether there is any such.
    """

    model: str
    discrepancies: tuple[Discrepancy, ...]

    @property
    def failed(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.discrepancies if one.p_value <= LEVEL)

    @property
    def poor(self) -> bool:
        return bool(self.failed)


def check_fit(
    model: Model, theta: Array, data: Batch, space: Categorical | None, rng: "np.random.Generator"
) -> Adequacy | None:
    """Check a model's goodness of fit to one data set, by a parametric bootstrap.

    Parameters
    ----------
    model : Model
        The model to check.
    theta : array, (d,)
        Its fitted parameters.
    data : Batch
        One data set.
    space : Categorical or None
        The possible observations, if they can be listed. Otherwise the model must `simulate`.
    rng : numpy.random.Generator
        For the simulated data sets.

    Returns
    -------
    Adequacy or None
        None if the model can be neither enumerated nor simulated.

    Examples
    --------
    >>> import numpy as np
    >>> import equallywrong as ew
    >>> from equallywrong.extending import check_fit
    >>> coins, tosses = ew.experiment("fair-coin"), ew.Batch.of([1] * 90 + [0] * 10)
    >>> rng = np.random.default_rng(0)
    >>> check_fit(coins.models[1], np.empty(0), tosses, coins.truth, rng).poor
    True
    """
    # Conditional models, and densities, are not probabilities of the listed outcomes.
    if space is not None and outcome_probabilities(model, theta[:, None], space).sum() < 1.001:
        measures = _listed(model, theta, data, space, rng)
    elif isinstance(model, CanSimulate):
        measures = _drawn(model, theta, data, rng)
    else:
        return None
    return Adequacy(model.name, _adjusted(*measures)) if measures[0] else None


def _adjusted(observed: Measures, simulated: Measures) -> tuple[Discrepancy, ...]:
    """Monte Carlo p-values, adjusted by the single-step max-T of Westfall and Young (1993)."""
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
    """Multinomial discrepancies. Each listed outcome has a cell, and the rest share one."""
    listed = outcome_probabilities(model, theta[:, None], space)[0]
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
    """The model's discrepancies, or else Anderson-Darling distances, on simulated data."""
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
        pool = draw(max(20, _REFERENCE_DRAWS // int(data.n[0])))
        order = np.sort(_columns(pool).reshape(-1, width), axis=0)
        cuts = order[np.linspace(0, len(order) - 1, 201).astype(int)[1:-1]]
        measure = partial(_distances, cuts, order)
    count = 999 if data.n[0] * width < 2000 else 199
    slices = chunks(count, int(data.n[0]) * width, _CHUNK_CELLS)
    parts = [measure(draw(part.stop - part.start)) for part in slices]
    simulated = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return measure(data), simulated


def _columns(batch: Batch) -> Array:
    """(R, n, columns): the observations, one by one."""
    points = batch.points[None].repeat(len(batch), axis=0) if batch.shared else batch.points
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
        expected, seen = below(pool, j), np.array([below(sample, j) for sample in observations])
        name = "Anderson-Darling distance" + (f" of column {j + 1}" if width > 1 else "")
        squares = (seen - expected) ** 2 / (expected * (1 - expected) + 1e-4)
        result[name] = n * squares.mean(axis=1)
    return result
