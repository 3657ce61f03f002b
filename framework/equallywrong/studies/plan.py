"""From what a user asks for to checked conditions, before anything is simulated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.comparison import Comparison, attributing_errors
from equallywrong.core.errors import InputError
from equallywrong.core.layout import layout_of
from equallywrong.core.priors import Discrete, Prior
from equallywrong.core.problem import Value
from equallywrong.methods.method import Method
from equallywrong.registry.by_name import methods_named
from equallywrong.registry.loading import Registry
from equallywrong.simulation.blocks import QUICK_METHODS, Block, Piece, reference_sample
from equallywrong.simulation.jobs import Condition, Job, JobRunner, Sampling
from equallywrong.simulation.summary import sizes_of
from equallywrong.studies.manifest import same_experiment
from equallywrong.studies.study import Study, at, check_size


@frozen(eq=False)
class Plan:
    title: str
    sampling: Sampling
    conditions: Sequence[Condition]
    build: Callable[[Condition], Comparison]
    methods: Mapping[str, Method]
    plugins: frozenset[str | None]
    """Those whose problems it uses."""
    files: tuple[str, ...] = ()
    experiment: Comparison | None = None
    """The experiment itself, if it was made in Python and cannot be built again by name."""
    study_file: Path | None = None

    def runner(self) -> JobRunner:
        return JobRunner(self.build, self.methods, self.sampling)

    @property
    def inputs(self) -> list[str | Path]:
        return [*self.files, *filter(None, [self.study_file])]


def builder(registry: Registry) -> Callable[[Condition], Comparison]:
    return lambda condition: registry.problem(condition.problem or "").build(**condition.settings)


def fingerprint(comparison: Comparison, n: int) -> list[float]:
    """Numbers that change with the truth, the models or the priors, to detect a stale folder."""
    with attributing_errors(comparison), np.errstate(all="ignore"):
        batch = reference_sample(comparison, n)
        points = batch.points if batch.shared else batch.points[0]
        seen = batch.weights[0] > 0
        numbers = [comparison.precision, *comparison.weights]
        for model in comparison.models:
            # Unequal quantiles, since equal parameters can make rival models alike.
            layout = layout_of(model)
            levels = np.linspace(0.3, 0.6, len(layout.coordinates))
            theta = [_quantile(c.prior, u) for c, u in zip(layout.coordinates, levels, strict=True)]
            at = layout.values(np.reshape(theta[: layout.fitted], (layout.fitted, 1, 1, 1)))
            values = model.log_density(points, at)
            terms = (np.ravel(values) * batch.weights[0])[seen]
            numbers += [np.sum(theta), terms[np.isfinite(terms)].sum()]
    return [float(number) for number in numbers]


def _quantile(prior: Prior | Discrete, level: float) -> float:
    if isinstance(prior, Discrete):
        return float(prior.values[int(level * len(prior.values))])
    return float(prior.quantile(np.array([level]))[0])


def unchanged(condition: Condition, comparison: Comparison, n: int) -> bool:
    """Whether an experiment is still the one that a stored condition was made from."""
    now = evolve(condition, models=comparison.names, fingerprints={n: fingerprint(comparison, n)})
    return comparison.name == condition.name and same_experiment(condition, now, n)


def _fingerprinted(condition: Condition, comparison: Comparison) -> Condition:
    return evolve(condition, fingerprints={n: fingerprint(comparison, n) for n in condition.sizes})


def plan_experiment(
    comparison: Comparison,
    n: float | Iterable[float] | None,
    replicates: float,
    methods: Sequence[Method],
    sampling: Sampling,
    *,
    stored: bool,
) -> Plan:
    condition = Condition.of(comparison, sizes_of(comparison, n), methods, replicates, sampling)
    return Plan(
        comparison.name,
        sampling,
        [_fingerprinted(condition, comparison) if stored else condition],
        lambda _: comparison,
        {method.name: method for method in methods},
        frozenset([comparison.plugin]),
        experiment=comparison,
    )


def plan_study(
    study: Study, registry: Registry, files: Iterable[str | Path], *, stored: bool
) -> Plan:
    """Expand the grids into conditions. Each experiment is built, to check it, but not kept."""

    @lru_cache(maxsize=1)
    def build(problem: str, /, **settings: Value) -> Comparison:
        return registry.problem(problem).build(**settings)

    conditions: list[Condition] = []
    places: dict[str, str] = {}
    first_of_grid: dict[str, Condition] = {}
    count = 0
    for grid in study.grids:
        problem = registry.problem(grid.problem)
        with at(grid.place):
            for given in grid.settings():
                comparison = build(problem.name, **(settings := problem.resolve(given)))
                if (name := comparison.name) in places:
                    raise InputError(f"{name} is also in {places[name]}. Give each condition once.")
                places[name] = grid.place
                sizes = sizes_of(comparison, grid.sizes)
                check_size(count := count + len(sizes))
                methods = methods_named(grid.methods or comparison.methods, registry)
                condition = Condition.of(
                    comparison, sizes, methods, grid.replicates, study.sampling
                )
                condition = evolve(
                    condition, problem=problem.name, settings=settings, citation=problem.citation
                )
                conditions.append(_fingerprinted(condition, comparison) if stored else condition)
                first_of_grid.setdefault(grid.place, condition)
    plan = Plan(
        study.title or conditions[0].name,
        study.sampling,
        conditions,
        lambda condition: build(condition.problem or "", **condition.settings),
        {name: registry.method(name) for c in conditions for name in c.methods},
        frozenset(registry.problem(grid.problem).plugin for grid in study.grids),
        tuple(str(Path(file).resolve()) for file in files),
        study_file=study.file,
    )
    for place, condition in first_of_grid.items() if len(conditions) > 1 else ():
        with at(place):
            _dry_run(plan, condition)
    return plan


def _dry_run(plan: Plan, condition: Condition) -> None:
    """Only a call can tell whether a method suits a problem, so try each on one data set."""
    untested = [
        m for m in condition.methods if m not in QUICK_METHODS or plan.sampling.expected_data
    ]
    if untested:
        job = Job(condition, min(condition.sizes), Piece(Block(0, 0, 1), 0, 1), tuple(untested))
        evolve(plan, sampling=evolve(plan.sampling, resamples=20)).runner().do(job)
