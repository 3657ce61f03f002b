"""The summary of a simulation, added up from its jobs."""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, TypeAlias

from attrs import field, frozen

from equallywrong.core.batch import Array
from equallywrong.core.comparison import Comparison, sample_sizes
from equallywrong.core.display import Displayable
from equallywrong.core.threads import single_threaded
from equallywrong.methods.bayesian import POSTERIOR
from equallywrong.simulation.jobs import (
    Baseline,
    Condition,
    Job,
    JobRunner,
    Outcome,
    Sampling,
    jobs_of,
)
from equallywrong.simulation.statistics import Row, Tally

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
        """Look up one statistic.

        Parameters
        ----------
        statistic : str
            Such as "max>0.95".
        n, method : optional
            By default the first size and the first method.

        Returns
        -------
        Row
            With its `value` and `error`.
        """
        for row in self.rows:
            if row.statistic == statistic and n in (None, row.n) and method in (None, row.method):
                return row
        raise KeyError(f"There is no {statistic!r} for n={n} and method={method!r}.")


@frozen(eq=False)
class Simulation(Summary, Displayable):
    """The support that models got on simulated data sets, as `run` returns it.

    It prints as a report, and `row(statistic, n, method)` gives one of its numbers.

    Attributes
    ----------
    name : str
        The experiment, with its settings.
    models : tuple of str
        The models' names.
    best : str or None
        The model that the `best` and `wrong` statistics refer to.
    rows : tuple of Row
        Each has `n`, `method`, `statistic`, `value` and `error`.
    histograms : mapping
        For each (n, method), the distribution of support.
    replicates, seed : int
        The number of data sets at each n, and the seed that drew them.
    failures : mapping
        For each (n, method), how many data sets missed the usual precision.
    references : tuple of Row
        The posterior's statistics by other routes: exactly, or by the problem's formulas.
    cautions : tuple of str
        What a report must say of the methods.
    expected_data : bool
        Whether the expected data set stood in for random ones.
    causes : mapping
        For each (n, method), the first few different causes of its failures.
    """

    reporter: ClassVar[str] = "equallywrong.reports.summaries:describe_simulation"

    replicates: int
    seed: int
    failures: Mapping[tuple[float, str], int]
    references: tuple[Row, ...]
    cautions: tuple[str, ...] = ()
    expected_data: bool = False
    causes: Mapping[tuple[float, str], tuple[str, ...]] = field(factory=dict)


def summarise(
    condition: Condition, sampling: Sampling, done: Iterable[tuple[Job, Outcome]]
) -> Simulation:
    """Add up a condition's jobs. They must come in the order of `jobs_of`, since sums round."""
    baselines: list[Baseline] = []
    found: dict[tuple[float, str], Tally] = {}
    for job, outcome in done:
        if outcome.baseline is not None:
            baselines.append(outcome.baseline)
        for method, tally in outcome.tallies.items():
            key: tuple[float, str] = job.n, method
            found[key] = found[key] + tally if key in found else tally
    tallies: dict[tuple[float, str], Tally] = {
        (n, method): found[n, method] for n in condition.sizes for method in condition.methods
    }
    return Simulation(
        condition.name,
        condition.models,
        None if baselines[0].best is None else condition.models[baselines[0].best],
        rows=tuple(row for key, tally in tallies.items() for row in tally.rows(*key)),
        histograms={key: tally.histogram for key, tally in tallies.items()},
        replicates=condition.replicates,
        seed=sampling.seed,
        failures={key: tally.failures for key, tally in tallies.items()},
        references=tuple(row for at_n in baselines for row in at_n.references or ()),
        cautions=tuple(m.caution for m in condition.methods.values() if m.caution),
        expected_data=sampling.expected_data,
        causes={key: tally.causes for key, tally in tallies.items() if tally.causes},
    )


def simulate(comparison: Comparison, n: int, replicates: int, seed: int) -> Simulation:
    """Simulate the posterior in this process, and store nothing."""
    sampling = Sampling(seed)
    condition = Condition.of(comparison, [n], [POSTERIOR], replicates, sampling)
    runner = JobRunner(lambda _: comparison, {POSTERIOR.name: POSTERIOR}, sampling)
    with single_threaded():
        return summarise(condition, sampling, ((job, runner.do(job)) for job in jobs_of(condition)))


def meter(conditions: Iterable[Condition], progress: Progress) -> Callable[[Job], Job]:
    """A function that reports progress for each job it is given, and returns the job."""
    total, done = sum(c.replicates * len(c.sizes) * len(c.methods) for c in conditions), 0

    def advance(job: Job) -> Job:
        nonlocal done
        done += job.wanted * len(job.methods)
        progress(done / total)
        return job

    return advance


def sizes_of(comparison: Comparison, n: float | Iterable[float] | None) -> tuple[int, ...]:
    return comparison.sizes if n is None else sample_sizes(n if isinstance(n, Iterable) else [n])
