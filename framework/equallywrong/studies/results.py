"""The results of a study, fresh or loaded from a folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from equallywrong.core.display import Displayable
from equallywrong.core.errors import InputError, unknown
from equallywrong.io.escaping import csv_text
from equallywrong.simulation.blocks import Block, Piece
from equallywrong.simulation.jobs import Condition, Job, Outcome, Sampling, tally_of
from equallywrong.simulation.summary import Simulation, summarise
from equallywrong.studies.chunks import Stored
from equallywrong.studies.folder import StoredWork, chunk_files
from equallywrong.studies.manifest import Manifest, damaged_manifest, read_manifest

_COLUMNS = "n", "method", "statistic", "value", "error", "replicates", "failed"


@frozen(eq=False, repr=False)
class Results(Displayable):
    """The summaries of every condition of a study: the result of `run_study` or `load`.

    `records()` and `csv()` give every statistic, and `replicates()` every stored replicate.

    Attributes
    ----------
    manifest : Manifest
        The study's conditions, seed and versions.
    simulations : dict of str to Simulation
        By the condition's name. An unfinished folder has fewer, or they have fewer replicates.
    folder : Path or None
        Where the replicates are stored.
    damaged : sequence of Path
        Files that failed their checksum, and were left out.
    """

    reporter = "equallywrong.reports.studies:describe_study"

    manifest: Manifest
    simulations: dict[str, Simulation]
    folder: Path | None = None
    damaged: Sequence[Path] = ()

    def __repr__(self) -> str:
        return f"<Results of {self.manifest.title!r}: {len(self.simulations):,} conditions>"

    @property
    def unfinished(self) -> list[str]:
        """The conditions that lack some of their replicates."""
        return [
            condition.name
            for condition in self.manifest.conditions
            if condition.name not in self.simulations
            or self.simulations[condition.name].replicates < condition.replicates
        ]

    @property
    def failures(self) -> int:
        return sum(sum(result.failures.values()) for result in self.simulations.values())

    def numbered(self) -> Iterator[tuple[int, Condition, Simulation]]:
        """The conditions that have results, each with its place in the study, from 1."""
        for number, condition in enumerate(self.manifest.conditions, start=1):
            if condition.name in self.simulations:
                yield number, condition, self.simulations[condition.name]

    def records(self) -> Iterator[dict[str, Any]]:
        """The rows of the summary: `pandas.DataFrame(results.records())`."""
        keys = self._settings()
        for _, condition, result in self.numbered():
            common: dict[str, Any] = {"condition": condition.name, "problem": condition.problem}
            common |= {f"set_{key}": condition.settings.get(key) for key in keys}
            for row in result.rows:
                values = row.n, row.method, row.statistic, row.value, row.error, result.replicates
                failed = result.failures[row.n, row.method]
                yield common | dict(zip(_COLUMNS, (*values, failed), strict=True))

    def csv(self) -> str:
        settings = [f"set_{key}" for key in self._settings()]
        return csv_text(["condition", "problem", *settings, *_COLUMNS], self.records())

    def _settings(self) -> list[str]:
        return list(dict.fromkeys(key for c in self.manifest.conditions for key in c.settings))

    def replicates(self) -> Any:
        """Every stored replicate, as a `pyarrow.dataset.Dataset`, which reads only on demand."""
        import pyarrow.dataset

        if self.folder is None:
            raise InputError("Only a run that was given a folder keeps its replicates.")
        files = sorted(set(chunk_files(self.folder)) - set(self.damaged))
        return pyarrow.dataset.dataset(list(map(str, files)), format="parquet")


def condition_in(manifest: Manifest, which: str | int | None) -> Condition:
    """A condition by its name or its number, which a study of one does not need."""
    conditions, count = manifest.conditions, len(manifest.conditions)
    if which is None and count > 1:
        raise InputError(f"There are {count:,} conditions. Name one, or give its number.")
    named = {condition.name: condition for condition in conditions}
    if which in named:
        return named[str(which)]
    if not (text := "1" if which is None else str(which)).isdecimal():
        raise unknown("condition", text, named)
    if not 1 <= int(text) <= count:
        raise InputError(f"The conditions are numbered from 1 to {count:,}, not {text}.")
    return conditions[int(text) - 1]


def load(folder: str | Path) -> Results:
    """Summarise a stored run, finished or not. This needs no plugin, and changes nothing.

    Parameters
    ----------
    folder : str or Path
        The `out` of `run` or `run_study`.

    Returns
    -------
    Results
        The summary of each condition that has replicates.

    Examples
    --------
    >>> import equallywrong as ew
    >>> _ = ew.run(ew.experiment("fair-coin"), n=100, replicates=10, out="coins")
    >>> (simulation,) = ew.load("coins").simulations.values()
    >>> simulation.replicates
    10
    """
    manifest = read_manifest(folder := Path(folder))
    stored_work, simulations = StoredWork(folder), {}
    for asked in manifest.conditions:
        runs = {
            (n, method): _contiguous(stored_work.pieces.get((asked.name, n, method), {}), asked)
            for n in asked.sizes
            for method in asked.methods
        }
        for piece in (piece for run in runs.values() for piece in run):
            if piece.models != len(asked.models):
                raise damaged_manifest(folder, f"{asked.name} is stored with {piece.models} models")
            if piece.size > 1 and manifest.sampling.expected_data:
                raise damaged_manifest(folder, f"{asked.name} was not run with expected_data")
        available = {
            n: min(sum(piece.size for piece in runs[n, method]) for method in asked.methods)
            for n in asked.sizes
            if (asked.name, n) in stored_work.baselines
        }
        if len(available) == len(asked.sizes) and all(available.values()):
            condition = evolve(asked, replicates=min(asked.replicates, *available.values()))
            done = _stored_outcomes(condition, runs, stored_work, manifest.sampling)
            simulations[asked.name] = summarise(condition, manifest.sampling, done)
    return Results(manifest, simulations, folder, stored_work.damaged)


def _contiguous(pieces: dict[int, Stored], condition: Condition) -> list[Stored]:
    """The stored pieces from replicate 0 to the first gap.

    It does not use the schedule, which a later release may change.
    """
    run, start = [], 0
    while start < condition.replicates and start in pieces:
        run.append(pieces[start])
        start += pieces[start].size
    return run


def _stored_outcomes(
    condition: Condition,
    runs: dict[tuple[int, str], list[Stored]],
    stored_work: StoredWork,
    sampling: Sampling,
) -> Iterator[tuple[Job, Outcome]]:
    for n in condition.sizes:
        best = (baseline := stored_work.baselines[condition.name, n]).best
        yield Job(condition, n), Outcome(baseline)
        for method in condition.methods:
            for stored in runs[n, method]:
                piece = Piece(Block(0, stored.start, stored.size), stored.start, stored.size)
                if (job := Job(condition, n, piece, (method,))).wanted > 0:
                    tally = tally_of(job, method, stored_work.result(stored), best, sampling)
                    yield job, Outcome(tallies={method: tally})
