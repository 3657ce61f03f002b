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
    reporter = "equallywrong.reports.studies:describe_study"

    manifest: Manifest
    simulations: dict[str, Simulation]
    """By the condition's name. An unfinished folder has fewer, or they have fewer replicates."""
    folder: Path | None = None
    damaged: Sequence[Path] = ()

    def __repr__(self) -> str:
        return f"<Results of {self.manifest.title!r}: {len(self.simulations):,} conditions>"

    @property
    def unfinished(self) -> list[str]:
        """The conditions that lack some of their replicates."""
        return [
            own.name
            for own in self.manifest.conditions
            if own.name not in self.simulations
            or self.simulations[own.name].replicates < own.replicates
        ]

    @property
    def failures(self) -> int:
        return sum(sum(own.failures.values()) for own in self.simulations.values())

    def numbered(self) -> Iterator[tuple[int, Condition, Simulation]]:
        """The conditions that have results, each with its place in the study, from 1."""
        for number, condition in enumerate(self.manifest.conditions, start=1):
            if condition.name in self.simulations:
                yield number, condition, self.simulations[condition.name]

    def records(self) -> Iterator[dict[str, Any]]:
        """The rows of the summary: `pandas.DataFrame(results.records())`."""
        keys = self._settings()
        for _, condition, own in self.numbered():
            common: dict[str, Any] = {"condition": condition.name, "problem": condition.problem}
            common |= {f"set_{key}": condition.settings.get(key) for key in keys}
            for row in own.rows:
                values = row.n, row.method, row.statistic, row.value, row.error, own.replicates
                failed = own.failures[row.n, row.method]
                yield common | dict(zip(_COLUMNS, (*values, failed), strict=True))

    def csv(self) -> str:
        settings = [f"set_{key}" for key in self._settings()]
        return csv_text(["condition", "problem", *settings, *_COLUMNS], self.records())

    def _settings(self) -> list[str]:
        return list(dict.fromkeys(key for own in self.manifest.conditions for key in own.settings))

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
    """Summarise a stored folder, finished or not. This needs no plugin, and changes nothing."""
    manifest = read_manifest(folder := Path(folder))
    stored_work, simulations = StoredWork(folder), {}
    for asked in manifest.conditions:
        runs = {
            (n, method): _unbroken(stored_work.pieces.get((asked.name, n, method), {}), asked)
            for n in asked.sizes
            for method in asked.methods
        }
        for piece in (piece for run in runs.values() for piece in run):
            if piece.models != len(asked.models):
                raise damaged_manifest(folder, f"{asked.name} is stored with {piece.models} models")
            if piece.size > 1 and manifest.sampling.expected_data:
                raise damaged_manifest(folder, f"{asked.name} was not run with expected_data")
        reach = {
            n: min(sum(piece.size for piece in runs[n, method]) for method in asked.methods)
            for n in asked.sizes
            if (asked.name, n) in stored_work.facts
        }
        if len(reach) == len(asked.sizes) and all(reach.values()):
            condition = evolve(asked, replicates=min(asked.replicates, *reach.values()))
            done = _recalled(condition, runs, stored_work, manifest.sampling)
            simulations[asked.name] = summarise(condition, manifest.sampling, done)
    return Results(manifest, simulations, folder, stored_work.damaged)


def _unbroken(pieces: dict[int, Stored], condition: Condition) -> list[Stored]:
    """From the stored pieces and not from a schedule, which a later release may change."""
    run, start = [], 0
    while start < condition.replicates and start in pieces:
        run.append(pieces[start])
        start += pieces[start].size
    return run


def _recalled(
    condition: Condition,
    runs: dict[tuple[int, str], list[Stored]],
    stored_work: StoredWork,
    sampling: Sampling,
) -> Iterator[tuple[Job, Outcome]]:
    for n in condition.sizes:
        yield Job(condition, n), Outcome(facts := stored_work.facts[condition.name, n])
        for method in condition.methods:
            for own in runs[n, method]:
                piece = Piece(Block(0, own.start, own.size), own.start, own.size)
                if (job := Job(condition, n, piece, (method,))).wanted > 0:
                    tally = tally_of(job, method, stored_work.result(own), facts.best, sampling)
                    yield job, Outcome(tallies={method: tally})
