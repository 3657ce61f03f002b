"""Simulate an experiment: truth to batch to support to summary."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from equallywrong.base.comparison import Comparison, as_comparison, blaming, sample_sizes
from equallywrong.base.data import Array
from equallywrong.base.protocols import Experiment, HasOutcomes
from equallywrong.experiments.blocks import (
    analysis_of,
    blocks,
    check_counts,
    check_resampling,
    largest_block,
)
from equallywrong.experiments.exact import exact_summary
from equallywrong.experiments.expected import expected_analysis, expected_rows
from equallywrong.experiments.statistics import Row, Tally, histogram
from equallywrong.integration.linalg import single_threaded
from equallywrong.methods.analysis import Method
from equallywrong.methods.bayesian import POSTERIOR
from equallywrong.theory.landscape import Landscape, survey

Progress: TypeAlias = Callable[[float], None]
"""Called with the share of the work that is done."""


@frozen(eq=False)
class Summary:
    """Statistics of the support that an experiment's models get."""

    name: str
    models: tuple[str, ...]
    best: str | None
    """The model that the `best` and `wrong` statistics refer to."""
    rows: tuple[Row, ...]
    histograms: Mapping[tuple[float, str], Array]
    """The distribution of support, for each n and method."""

    def row(self, statistic: str, n: float | None = None, method: str | None = None) -> Row:
        """One statistic; at the first n and for the first method unless they are named."""
        for row in self.rows:
            if row.statistic == statistic and n in (None, row.n) and method in (None, row.method):
                return row
        raise KeyError(f"There is no {statistic!r} for n={n} and method={method!r}.")


@frozen(eq=False)
class Simulation(Summary):
    replicates: int
    seed: int
    failures: Mapping[tuple[float, str], int]
    """For each n and method, the data sets that could not be computed to the usual precision."""
    references: tuple[Row, ...]
    """The posterior's statistics by other routes: exactly, or by the problem's own formulas."""
    cautions: tuple[str, ...] = ()
    expected_data: bool = False


def simulate(
    experiment: Experiment,
    n: float | Iterable[float] | None,
    replicates: float,
    methods: Sequence[Method],
    seed: int,
    progress: Progress,
    resamples: int | None = None,
) -> Simulation:
    methods = methods or [POSTERIOR]
    comparison = as_comparison(experiment)
    sizes = _sizes(comparison, n)
    check_counts(replicates, seed)
    check_resampling(resamples, seed)
    replicates = int(replicates)
    tallies: dict[tuple[float, str], Tally] = {}
    with blaming(comparison), single_threaded():
        largest = {size: largest_block(comparison, size) for size in sizes}
        landscape = survey(comparison)
        best = landscape.best
        for done, size in enumerate(sizes):
            for block in blocks(replicates, largest[size]):
                analysis = analysis_of(landscape, size, block, seed, resamples)
                wanted = min(block.size, replicates - block.start)
                for method in methods:
                    support = method.compute(analysis)
                    values, failed = support.values[:wanted], support.failed[:wanted]
                    simplex = method.sums_to_one and not method.test
                    tally = Tally.of(
                        values, failed, comparison.names, best, test=method.test, simplex=simplex
                    )
                    key = size, method.name
                    tallies[key] = tallies[key] + tally if block.index else tally
                progress((done + (block.start + wanted) / replicates) / len(sizes))
        references = _references(landscape, sizes) if POSTERIOR in methods else ()
    return Simulation(
        comparison.name,
        comparison.names,
        None if best is None else comparison.names[best],
        rows=tuple(row for key, tally in tallies.items() for row in tally.rows(*key)),
        histograms={key: tally.histogram for key, tally in tallies.items()},
        replicates=replicates,
        seed=seed,
        failures={key: tally.failures for key, tally in tallies.items()},
        references=references,
        cautions=tuple(method.caution for method in methods if method.caution),
    )


def on_expected_data(
    experiment: Experiment,
    n: float | Iterable[float] | None,
    methods: Sequence[Method],
    seed: int,
    resamples: int | None = None,
) -> Simulation:
    """As `simulate`, with one data set for each n: the expected one."""
    comparison = as_comparison(experiment)
    check_resampling(resamples, seed)
    rows, histograms, failures = [], {}, {}
    with blaming(comparison), single_threaded():
        landscape = survey(comparison)
        best = landscape.best
        for size in _sizes(comparison, n):
            analysis = expected_analysis(landscape, size, seed, resamples)
            for method in methods:
                support = method.compute(analysis)
                rows += expected_rows(size, method.name, support, comparison.names, best)
                key: tuple[float, str] = size, method.name
                histograms[key] = histogram(
                    support.values, simplex=method.sums_to_one and not method.test
                )
                failures[key] = int(support.failed[0])
    name = None if best is None else comparison.names[best]
    cautions = tuple(method.caution for method in methods if method.caution)
    return Simulation(
        comparison.name,
        comparison.names,
        name,
        tuple(rows),
        histograms,
        1,
        seed,
        failures,
        (),
        cautions,
        True,
    )


def _sizes(comparison: Comparison, n: float | Iterable[float] | None) -> tuple[int, ...]:
    return comparison.sizes if n is None else sample_sizes(n if isinstance(n, Iterable) else [n])


def _references(landscape: Landscape, sizes: Sequence[int]) -> tuple[Row, ...]:
    comparison, rows = landscape.comparison, []
    for n in sizes:
        if isinstance(comparison.truth, HasOutcomes):
            rows += exact_summary(landscape, comparison.truth, n)[0]
        for label, formula in comparison.theory.formulas.items():
            rows += [Row(n, label, name, value, 0.0) for name, value in formula(n).items()]
    return tuple(rows)
