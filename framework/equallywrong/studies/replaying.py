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
    """Draw the data set numbered `replicate`, from 0, and apply each stored method to it again.

    An `experiment` or `methods` that were made in Python must be given again.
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
            piece = max(pieces, key=lambda own: own.start)
            analysis, row = runner.analysis(asked, size, piece), replicate - piece.start
            fresh = attempt(given.get(name) or registry.method(name), analysis)
            held = stored_work.pieces.get((asked.name, size, name), {}).get(piece.start)
            if held is not None and held.size != piece.size:
                raise damaged_manifest(Path(folder), f"{asked.name} is stored by another schedule")
            agrees = None if held is None else _same(fresh, stored_work.result(held), row)
            answers[name] = Answer(
                fresh.values[row], fresh.error[row], fresh.causes.get(row), agrees
            )
    data = analysis.batch.take(slice(row, row + 1))
    return Replay(asked.name, size, replicate, asked.models, data, answers)


def _same(first: Result, second: Result, row: int) -> bool:
    one, other = ([own.values[row], own.error[row]] for own in (first, second))
    return np.array_equal(one, other, equal_nan=True) and (
        first.causes.get(row) == second.causes.get(row)
    )
