"""The units of a simulation's work. Each gives the same result wherever and whenever it is done."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.asymptotics.pseudo_true import PseudoTrueFits, fit_to_truth
from equallywrong.core.batch import Array
from equallywrong.core.comparison import Comparison, attributing_errors
from equallywrong.core.errors import InputError
from equallywrong.core.problem import Value
from equallywrong.core.protocols import HasOutcomes
from equallywrong.fitted.analysis import Analysis
from equallywrong.methods.method import Method, Support
from equallywrong.simulation.blocks import (
    QUICK_METHODS,
    Piece,
    Schedule,
    Source,
    check_counts,
    check_resampling,
    narrowed,
    schedule_of,
)
from equallywrong.simulation.exact import exact_summary
from equallywrong.simulation.expected_data import expected_analysis, expected_rows
from equallywrong.simulation.statistics import Row, Tally

IMPRECISE = "It did not reach the usual precision."


@frozen
class Sampling:
    """What every condition of a run has in common."""

    seed: int = 0
    resamples: int | None = None
    expected_data: bool = False

    def __attrs_post_init__(self) -> None:
        check_resampling(self.resamples, self.seed)


@frozen
class MethodTraits:
    """What a summary must know of a method."""

    test: bool
    simplex: bool
    caution: str


@frozen(eq=False)
class Condition:
    """An experiment and what is asked of it, as plain values that can be sent and stored."""

    name: str
    models: tuple[str, ...]
    sizes: Mapping[int, Schedule]
    methods: Mapping[str, MethodTraits]
    replicates: int
    problem: str | None = None
    settings: Mapping[str, Value] = field(factory=dict)
    citation: str = ""
    fingerprints: Mapping[int, Sequence[float]] = field(factory=dict)
    """For each n, numbers that change if the experiment does though its name does not."""

    @classmethod
    def of(
        cls,
        comparison: Comparison,
        sizes: Sequence[int],
        methods: Sequence[Method],
        replicates: float,
        sampling: Sampling,
    ) -> Self:
        check_counts(replicates, sampling.seed)
        if single := sampling.expected_data:
            comparison.require_fixed_truth("expected data")
        with attributing_errors(comparison):
            cuts = {
                n: Schedule(1, 1, shared=False) if single else schedule_of(comparison, n)
                for n in sizes
            }
        measures = {
            m.name: MethodTraits(m.test, m.sums_to_one and not m.test, m.caution) for m in methods
        }
        return cls(
            comparison.name, comparison.names, cuts, measures, 1 if single else int(replicates)
        )


@frozen(eq=False)
class Job:
    condition: Condition
    n: int
    piece: Piece | None = None
    """None for the job that finds the `Baseline`."""
    methods: tuple[str, ...] = ()

    @property
    def wanted(self) -> int:
        """A piece is computed whole, even if the run ends inside it."""
        if self.piece is None:
            return 0
        return min(self.piece.size, self.condition.replicates - self.piece.start)


def jobs_of(condition: Condition) -> Iterator[Job]:
    """At each n the baseline comes first, and each method's pieces come in order."""
    for n, schedule in condition.sizes.items():
        yield Job(condition, n)
        together = tuple(m for m in condition.methods if m in QUICK_METHODS and schedule.shared)
        groups = [(method,) for method in condition.methods if method not in together]
        for group in [together, *groups] if together else groups:
            for piece in schedule.pieces(condition.replicates, quick=group[0] in QUICK_METHODS):
                yield Job(condition, n, piece, group)


@frozen
class Baseline:
    """What is known at one n without simulating."""

    best: int | None
    references: tuple[Row, ...] | None
    """The posterior's statistics by other routes; None if the posterior was not asked for."""


@frozen(eq=False)
class Result:
    """One method's supports and errors, (R, K), for one piece."""

    values: Array
    error: Array
    causes: Mapping[int, str]
    """Why each row that failed did so."""

    @property
    def failed(self) -> Array:
        failed = np.zeros(len(self.values), dtype=bool)
        failed[list(self.causes)] = True
        return failed


@frozen(eq=False)
class Outcome:
    baseline: Baseline | None = None
    results: Mapping[str, Result] = field(factory=dict)
    tallies: Mapping[str, Tally] = field(factory=dict)


def tally_of(job: Job, method: str, result: Result, best: int | None, sampling: Sampling) -> Tally:
    names, measure = job.condition.models, job.condition.methods[method]
    values, failed = result.values[: job.wanted], result.failed[: job.wanted]
    causes = [cause for row, cause in result.causes.items() if row < job.wanted]
    tally = Tally.of(values, failed, names, best, test=measure.test, simplex=measure.simplex)
    if sampling.expected_data:
        rows = expected_rows(job.n, method, Support(values, result.error, failed), names, best)
        tally = evolve(tally, single=rows)
    return tally.caused_by(causes)


def attempt(method: Method, analysis: Analysis) -> Result:
    """If the method raises, bisect the data sets to isolate those at fault."""
    shape = count, _ = len(analysis.batch), len(analysis.models)
    try:
        support = method.compute(analysis)
    except (InputError, MemoryError, OSError, Warning):
        raise  # These are no fault of a data set, and a later run may not meet them.
    except Exception as error:
        if count == 1:
            nothing = np.full(shape, np.nan)
            return Result(nothing, nothing, {0: f"{type(error).__name__}: {error}"[:300]})
        half = count // 2
        first = attempt(method, narrowed(analysis, 0, half))
        second = attempt(method, narrowed(analysis, half, count - half))
        return Result(
            np.vstack([first.values, second.values]),
            np.vstack([first.error, second.error]),
            {**first.causes, **{half + row: cause for row, cause in second.causes.items()}},
        )
    if not isinstance(support, Support) or np.shape(support.values) != shape:
        raise InputError(
            f"The method {method.name!r} must return a Support, whose values have a row for each "
            f"data set and a column for each model: here {shape}."
        )
    return Result(
        np.asarray(support.values, dtype=float),
        np.broadcast_to(support.error, shape).astype(float),
        dict.fromkeys(np.flatnonzero(support.failed).tolist(), IMPRECISE),
    )


class JobRunner:
    """Does jobs, and caches the pseudo-true fits of the last condition only."""

    def __init__(
        self,
        build: Callable[[Condition], Comparison],
        methods: Mapping[str, Method],
        sampling: Sampling,
    ) -> None:
        self.build, self.methods, self.sampling = build, methods, sampling
        self._last: tuple[str, PseudoTrueFits, int | None] | None = None
        self._source: Source | None = None

    def _fit_to_truth(self, condition: Condition) -> tuple[PseudoTrueFits, int | None]:
        if self._last is None or self._last[0] != condition.name:
            comparison = self.build(condition)
            with attributing_errors(comparison):
                pseudo_true = fit_to_truth(comparison)
                self._last = condition.name, pseudo_true, pseudo_true.best
        return self._last[1:]

    def analysis(self, condition: Condition, n: int, piece: Piece) -> Analysis:
        pseudo_true, _ = self._fit_to_truth(condition)
        seed, resamples = self.sampling.seed, self.sampling.resamples
        if self.sampling.expected_data:
            whole = expected_analysis(pseudo_true, n, seed, resamples)
        else:
            source = self._source
            if source is None or source.pseudo_true is not pseudo_true or source.n != n:
                source = self._source = Source(pseudo_true, n)
            whole = source.analysis(piece.block, seed, resamples)
        return narrowed(whole, piece.start - piece.block.start, piece.size)

    def do(self, job: Job) -> Outcome:
        pseudo_true, best = self._fit_to_truth(job.condition)
        with attributing_errors(pseudo_true.comparison):
            if job.piece is None:
                if "posterior" not in job.condition.methods:
                    return Outcome(Baseline(best, None))
                single = self.sampling.expected_data
                return Outcome(Baseline(best, () if single else _references(pseudo_true, job.n)))
            analysis = self.analysis(job.condition, job.n, job.piece)
            results = {name: attempt(self.methods[name], analysis) for name in job.methods}
        tallies = {
            m: tally_of(job, m, result, best, self.sampling) for m, result in results.items()
        }
        return Outcome(None, results, tallies)


def _references(pseudo_true: PseudoTrueFits, n: int) -> tuple[Row, ...]:
    comparison, rows = pseudo_true.comparison, []
    if isinstance(comparison.truth, HasOutcomes):
        rows += exact_summary(pseudo_true, comparison.truth, n)[0]
    for label, formula in comparison.theory.formulas.items():
        rows += [Row(n, label, name, float(value), 0.0) for name, value in formula(n).items()]
    return tuple(rows)
