"""Compute one stored replicate again, and look at its data."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.comparison import as_comparison, attributing_errors
from equallywrong.core.display import Displayable
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Experiment
from equallywrong.core.threads import single_threaded
from equallywrong.methods.method import Method
from equallywrong.registry.by_name import installed, methods_named
from equallywrong.registry.loading import Registry
from equallywrong.simulation.blocks import QUICK_METHODS
from equallywrong.simulation.jobs import JobRunner, Result, attempt
from equallywrong.studies.folder import StoredWork
from equallywrong.studies.manifest import damaged_manifest, read_manifest
from equallywrong.studies.plan import builder, unchanged
from equallywrong.studies.results import condition_in


@frozen(eq=False)
class Answer:
    """One method's support and errors, (K,), for one data set."""

    support: Array
    error: Array
    cause: str | None
    """Why it failed, if it did."""
    agrees: bool | None
    """Whether the folder holds the same, to the last bit; None if it does not hold it yet."""


@frozen(eq=False)
class Replay(Displayable):
    """One replicate's data, and each method's recomputed `Answer`: the result of `replay`."""

    reporter = "equallywrong.reports.studies:describe_replay"

    condition: str
    n: int
    replicate: int
    models: tuple[str, ...]
    data: Batch
    answers: Mapping[str, Answer]


def replay(
    folder: str | Path,
    replicate: int,
    *,
    condition: str | int | None = None,
    n: float | None = None,
    experiment: Experiment | None = None,
    methods: Iterable[str | Method] = (),
    registry: Registry | None = None,
) -> Replay:
    """Draw one stored replicate's data set again, and recompute each method's support for it.

    Parameters
    ----------
    folder : str or Path
        A stored run.
    replicate : int
        Its number, from 0.
    condition : str or int, optional
        The condition's name or number, if the run has several.
    n : int, optional
        The sample size, if the condition has several.
    experiment : Experiment, optional
        Needed if the run's experiment was made in Python.
    methods : iterable of str or Method
        Any of the run's methods that were made in Python.
    registry : Registry, optional
        Where to look names up; by default, among the installed plugins.

    Returns
    -------
    Replay
        The `data`, and for each method an answer that says whether it `agrees` with the folder.

    Examples
    --------
    >>> import equallywrong as ew
    >>> coin = ew.experiment("fair-coin")
    >>> _ = ew.run(coin, n=100, replicates=10, out="coins")
    >>> ew.replay("coins", 3, experiment=coin).answers["posterior"].agrees
    True
    """
    manifest, registry = read_manifest(Path(folder)), registry or installed()
    asked = condition_in(manifest, condition)
    if n is None and len(asked.sizes) == 1:
        (n,) = asked.sizes
    if n is None or n not in asked.sizes:
        raise InputError(f"Give n as one of {', '.join(map(str, asked.sizes))}.")
    if not 0 <= replicate < asked.replicates:
        raise InputError(f"The replicates run from 0 to {asked.replicates - 1}, not {replicate}.")
    if experiment is None and asked.problem is None:
        raise InputError(f"{asked.name} was made in Python. Give it to `replay` as `experiment`.")
    comparison = builder(registry)(asked) if experiment is None else as_comparison(experiment)
    size, given = int(n), {method.name: method for method in methods_named(methods, registry)}
    if not unchanged(asked, comparison, size):
        raise InputError(f"The truth, models or priors of {asked.name} are not those in {folder}.")
    runner = JobRunner(lambda _: comparison, {}, manifest.sampling)
    stored_work, answers = StoredWork(Path(folder)), {}
    with single_threaded(), attributing_errors(comparison):
        for name in asked.methods:
            pieces = asked.sizes[size].pieces(replicate + 1, quick=name in QUICK_METHODS)
            piece = max(pieces, key=lambda candidate: candidate.start)
            analysis, row = runner.analysis(asked, size, piece), replicate - piece.start
            recomputed = attempt(given.get(name) or registry.method(name), analysis)
            stored = stored_work.pieces.get((asked.name, size, name), {}).get(piece.start)
            if stored is not None and stored.size != piece.size:
                raise damaged_manifest(Path(folder), f"{asked.name} is stored by another schedule")
            agrees = None if stored is None else _same(recomputed, stored_work.result(stored), row)
            answers[name] = Answer(
                recomputed.values[row], recomputed.error[row], recomputed.causes.get(row), agrees
            )
    data = analysis.batch.take(slice(row, row + 1))
    return Replay(asked.name, size, replicate, asked.models, data, answers)


def _same(first: Result, second: Result, row: int) -> bool:
    one, other = ([result.values[row], result.error[row]] for result in (first, second))
    return np.array_equal(one, other, equal_nan=True) and (
        first.causes.get(row) == second.causes.get(row)
    )
