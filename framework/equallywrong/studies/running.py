"""Run a simulation in this process, on local cores or on a cluster, and store it if asked."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from equallywrong.core.comparison import as_comparison
from equallywrong.core.errors import InputError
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
from equallywrong.studies.pools import Keep, Notify, dask_pool, distribute, local_pool
from equallywrong.studies.results import Results
from equallywrong.studies.study import read_study
from equallywrong.studies.workers import WorkerSetup

MAX_JOBS = 1024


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
        if not (isinstance(self.jobs, int) and 1 <= self.jobs <= MAX_JOBS):
            raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {self.jobs}.")
        if self.jobs > 1 and self.scheduler is not None:
            raise InputError("Give jobs or a scheduler, not both.")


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
    """Simulate data sets, and summarise the support that each method gives the models.

    Parameters
    ----------
    experiment : Experiment
        The true distribution and the models.
    n : float or iterable of float, optional
        Sample sizes; by default the experiment's.
    replicates : int
        The number of data sets at each size. Every method sees the same ones.
    methods : iterable of str or Method
        Measures of support; by default the experiment's.
    resamples : int, optional
        How many resamples each resampling method draws.
    expected_data : bool
        Use, at each size, the one data set with every outcome at its expected count.
    seed : int
        Seeds the data and the methods.
    out : str or Path, optional
        A folder in which to store every replicate. A later call resumes from it.
    jobs : int
        The number of local processes. No result depends on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used in place of `jobs`.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Simulation
        Statistics over the data sets, each with its standard error.

    Examples
    --------
    >>> import equallywrong as ew
    >>> result = ew.run(ew.experiment("fair-coin"), n=1000, replicates=2000)
    >>> print(f"{result.row('max>0.99').value:.1f}")
    0.7
    """
    execution, comparison = Execution(out, jobs, scheduler, progress), as_comparison(experiment)
    chosen = methods_named(methods) or methods_named(comparison.methods)
    sampling = Sampling(seed, resamples, expected_data)
    plan = plan_experiment(comparison, n, replicates, chosen, sampling, stored=out is not None)
    return execute(plan, execution).simulations[comparison.name]


def run_study(
    file: str | Path,
    *,
    out: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    plugins: Iterable[str | Path] = (),
    progress: Progress = lambda _: None,
) -> Results:
    """Check a study file, and then simulate all of its conditions.

    Parameters
    ----------
    file : str or Path
        The study, in TOML.
    out : str or Path, optional
        A folder in which to store every replicate. A later call resumes from it.
    jobs : int
        The number of local processes. No result depends on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used in place of `jobs`.
    plugins : iterable of str or Path
        Plugin files to load first.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Results
        A `Simulation` for each condition.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from pathlib import Path
    >>> _ = Path("study.toml").write_text('''
    ... n = 100
    ... replicates = 10
    ... [[grid]]
    ... problem = "fair-coin"
    ... set.p1 = [0.40, 0.42]
    ... ''')
    >>> len(ew.run_study("study.toml").simulations)
    2
    """
    execution = Execution(out, jobs, scheduler, progress)
    registry = installed(files := list(plugins))
    study = read_study(Path(file), registry)
    return execute(plan_study(study, registry, files, stored=out is not None), execution)


def execute(plan: Plan, execution: Execution) -> Results:
    needed = versions.needed(plan.plugins, plan.methods.values(), plan.files)
    manifest = Manifest(plan.title, plan.sampling, needed, plan.conditions)
    folder = None if execution.out is None else Path(execution.out)
    with single_threaded(), ExitStack() as stack:
        pool, stored_work, writer = None, StoredWork(), None
        if execution.scheduler is not None:
            pool = stack.enter_context(dask_pool(execution.scheduler, execution.notify))
        elif execution.jobs > 1:
            pool = stack.enter_context(local_pool(execution.jobs))
        if folder is not None:
            opening = opened(folder, manifest, plan.inputs, execution.notify)
            stored_work, writer = stack.enter_context(opening)
        keep: Keep = (lambda *_: None) if writer is None else writer.keep
        jobs = (job for condition in plan.conditions for job in jobs_of(condition))
        missing = filter(None, map(stored_work.remaining, jobs))
        if pool is None:
            computed = _run_serially(missing, plan, keep)
        else:
            setup = WorkerSetup.of(plan, needed, keep=writer is not None)
            computed = distribute(missing, pool, setup, keep)
        advance = meter(plan.conditions, execution.progress)
        simulations = {}
        for condition in plan.conditions:
            done = _merged(condition, plan.sampling, stored_work, computed, advance)
            simulations[condition.name] = summarise(condition, plan.sampling, done)
        results = Results(manifest, simulations, folder)
        if folder is not None and writer is not None:
            writer.flush()
            store(folder, SUMMARY, results.csv().encode())
    return results


def _run_serially(jobs: Iterator[Job], plan: Plan, keep: Keep) -> Iterator[Outcome]:
    runner = plan.runner()
    for job in jobs:
        keep(job, outcome := runner.do(job))
        yield outcome


def _merged(
    condition: Condition,
    sampling: Sampling,
    stored_work: StoredWork,
    computed: Iterator[Outcome],
    advance: Callable[[Job], Job],
) -> Iterator[tuple[Job, Outcome]]:
    """Each job's outcome, from what was stored and, for the rest, from the next `computed` one."""
    best = None
    for job in jobs_of(condition):
        outcome = Outcome()
        if stored_work.remaining(job):
            outcome = next(computed)
        elif job.piece is None:
            outcome = Outcome(stored_work.baselines[condition.name, job.n])
        if outcome.baseline is not None:
            best = outcome.baseline.best
        stored = {
            method: tally_of(job, method, stored_work.result(piece), best, sampling)
            for method, piece in stored_work.of(job).items()
        }
        yield advance(job), evolve(outcome, tallies={**outcome.tallies, **stored})
