"""The one runner: here, on local cores or on a cluster, with or without a folder."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from equallywrong.core.comparison import as_comparison
from equallywrong.core.protocols import Experiment
from equallywrong.core.threads import single_threaded
from equallywrong.methods.method import Method
from equallywrong.registry.by_name import installed, methods_named
from equallywrong.simulation.jobs import Condition, Job, Outcome, Sampling, jobs_of, tally_of
from equallywrong.simulation.summary import Progress, Simulation, meter, summarise
from equallywrong.studies import versions
from equallywrong.studies.folder import SUMMARY, StoredWork, opened, store
from equallywrong.studies.manifest import Manifest
from equallywrong.studies.plan import Plan, plan_experiment, plan_study
from equallywrong.studies.pools import Keep, Notify, check_workers, dask_pool, local_pool, spread
from equallywrong.studies.results import Results
from equallywrong.studies.study import read_study
from equallywrong.studies.workers import WorkerSetup


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


@frozen
class Execution:
    """Where a run is computed and stored. None of this changes a number."""

    out: str | Path | None = None
    jobs: int = 1
    scheduler: str | None = None
    progress: Progress = lambda _: None
    notify: Notify = _warn

    def __attrs_post_init__(self) -> None:
        check_workers(self.jobs, self.scheduler)


def run(
    experiment: Experiment,
    *,
    n: float | Iterable[float] | None = None,
    replicates: float = 1000,
    methods: Iterable[str | Method] = (),
    resamples: int | None = None,
    expected_data: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = lambda _: None,
) -> Simulation:
    """Draw data sets of each size n, and summarise each method's support on the same ones.

    The sizes and methods default to the experiment's own. With `expected_data`, the one data set
    of each size has every outcome at its expected count. Every replicate is stored in the folder
    `out`, where a later call finds it. The work is shared by `jobs` local processes, or by the
    workers of the Dask `scheduler` at that address.
    """
    means, comparison = Execution(out, jobs, scheduler, progress), as_comparison(experiment)
    chosen = methods_named(methods) or methods_named(comparison.methods)
    sampling = Sampling(seed, resamples, expected_data)
    plan = plan_experiment(comparison, n, replicates, chosen, sampling, stored=out is not None)
    return execute(plan, means).simulations[comparison.name]


def run_study(
    file: str | Path,
    *,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    plugins: Iterable[str | Path] = (),
    progress: Progress = lambda _: None,
) -> Results:
    """Check a study file, then `run` all its conditions. `plugins` are files to load first."""
    means, registry = Execution(out, jobs, scheduler, progress), installed(files := list(plugins))
    study = read_study(Path(file), registry)
    return execute(plan_study(study, registry, files, stored=out is not None), means)


def execute(plan: Plan, means: Execution) -> Results:
    needed = versions.needed(plan.plugins, plan.methods.values(), plan.files)
    manifest = Manifest(plan.title, plan.sampling, needed, plan.conditions)
    folder = None if means.out is None else Path(means.out)
    with ExitStack() as stack:
        stack.enter_context(single_threaded())
        pool = None
        if means.scheduler is not None:
            pool = stack.enter_context(dask_pool(means.scheduler, means.notify))
        elif means.jobs > 1:
            pool = stack.enter_context(local_pool(means.jobs))
        stored_work, writer = StoredWork(), None
        if folder is not None:
            stored_work, writer = stack.enter_context(
                opened(folder, manifest, plan.inputs, means.notify)
            )
        keep: Keep = (lambda *_: None) if writer is None else writer.keep
        every = (job for condition in plan.conditions for job in jobs_of(condition))
        missing = filter(None, map(stored_work.lacks, every))
        if pool is None:
            fresh = _in_turn(missing, plan, keep)
        else:
            fresh = spread(
                missing, pool, WorkerSetup.of(plan, needed, keep=writer is not None), keep
            )
        advance = meter(plan.conditions, means.progress)
        simulations = {
            own.name: summarise(
                own, plan.sampling, _merged(own, plan.sampling, stored_work, fresh, advance)
            )
            for own in plan.conditions
        }
        results = Results(manifest, simulations, folder)
        if folder is not None and writer is not None:
            writer.flush()
            store(folder, SUMMARY, results.csv().encode())
    return results


def _in_turn(jobs: Iterator[Job], plan: Plan, keep: Keep) -> Iterator[Outcome]:
    runner = plan.runner()
    for job in jobs:
        keep(job, outcome := runner.do(job))
        yield outcome


def _merged(
    condition: Condition,
    sampling: Sampling,
    stored_work: StoredWork,
    fresh: Iterator[Outcome],
    advance: Callable[[Job], Job],
) -> Iterator[tuple[Job, Outcome]]:
    """Each job's outcome, from what was stored and, for the rest, from the next `fresh` one."""
    best = None
    for job in jobs_of(condition):
        if stored_work.lacks(job):
            outcome = next(fresh)
        else:
            outcome = Outcome(
                stored_work.facts[condition.name, job.n] if job.piece is None else None
            )
        if outcome.facts is not None:
            best = outcome.facts.best
        recalled = {
            method: tally_of(job, method, stored_work.result(piece), best, sampling)
            for method, piece in stored_work.of(job).items()
        }
        yield advance(job), evolve(outcome, tallies={**outcome.tallies, **recalled})
