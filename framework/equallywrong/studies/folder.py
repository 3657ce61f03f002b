"""A stored folder: find what it holds, and add to it safely."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from attrs import evolve

from equallywrong.base.errors import InputError
from equallywrong.experiments.jobs import Facts, Job, Outcome, Result
from equallywrong.studies import chunks
from equallywrong.studies.chunks import Series, Stored
from equallywrong.studies.manifest import NAME, Manifest, differences, read_manifest

REPLICATES, SUMMARY = "replicates", "summary.csv"
_LOCK, _UNFINISHED = ".lock", ".writing"
_CHUNK_SECONDS, _CHUNK_ROWS = 2.0, 250_000


class Holdings:
    """The finished work that a folder held when it was opened."""

    def __init__(self, folder: Path | None = None) -> None:
        self.pieces: dict[Series, dict[int, Stored]] = {}
        """By the first replicate of each."""
        self.facts: dict[tuple[str, int], Facts] = {}
        self.damaged: list[Path] = []
        self.files = [] if folder is None else sorted((folder / REPLICATES).glob("*.parquet"))
        self._columns = lru_cache(maxsize=16)(chunks.read_columns)
        for file in self.files:
            if (found := chunks.contents(file)) is None:
                self.damaged.append(file)
                continue
            for series, piece in found.pieces:
                self.pieces.setdefault(series, {})[piece.start] = piece
            self.facts.update(found.facts)

    def result(self, piece: Stored) -> Result:
        return self._columns(piece.file).result(piece)

    def of(self, job: Job) -> dict[str, Stored]:
        """The job's methods that are stored."""
        name, start = job.condition.name, -1 if job.piece is None else job.piece.start
        found = {m: self.pieces.get((name, job.n, m), {}).get(start) for m in job.methods}
        return {method: piece for method, piece in found.items() if piece is not None}

    def lacks(self, job: Job) -> Job | None:
        """What is left of a job."""
        if job.piece is None:
            facts = self.facts.get((job.condition.name, job.n))
            needed = "posterior" in job.condition.methods
            return job if facts is None or (needed and facts.references is None) else None
        held = self.of(job)
        left = tuple(method for method in job.methods if method not in held)
        return evolve(job, methods=left) if left else None


def write_whole(folder: Path, name: str, content: bytes | memoryview, *, sync: bool = True) -> None:
    """The file appears complete, or not at all."""
    unfinished = folder / _UNFINISHED
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        unfinished.replace(folder / name)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        cause = f"{error.strerror}. All that was stored is kept, and the same command goes on"
        raise OSError(error.errno, cause, str(folder / name)) from error


class Writer:
    """Gathers outcomes, and writes a chunk every few seconds."""

    def __init__(self, folder: Path, existing: Sequence[Path]) -> None:
        numbers = (file.stem.partition("-")[0] for file in existing)
        self._folder, self._number = (
            folder,
            max(map(int, filter(str.isdecimal, numbers)), default=0),
        )
        self._done: list[tuple[Job, Outcome]] = []
        self._rows, self._since = 0, time.monotonic()

    def keep(self, job: Job, outcome: Outcome) -> None:
        self._done.append((job, evolve(outcome, tallies={})))
        self._rows += sum(result.values.size for result in outcome.results.values())
        if self._rows >= _CHUNK_ROWS or time.monotonic() >= self._since + _CHUNK_SECONDS:
            self.flush()

    def flush(self) -> None:
        if not self._done:
            return
        content = chunks.encode(self._done)
        name = f"{REPLICATES}/{self._number + 1:06d}-{chunks.checksum(content)}.parquet"
        try:
            # A chunk that a power cut tears fails its checksum, so none need wait for the disk.
            write_whole(self._folder, name, content, sync=False)
        finally:
            # After Ctrl-C they must be written still, but never twice.
            if (self._folder / name).exists():
                self._done, self._rows, self._since = [], 0, time.monotonic()
                self._number += 1


@contextmanager
def opened(
    folder: Path, manifest: Manifest, notify: Callable[[str], None]
) -> Iterator[tuple[Holdings, Writer]]:
    """Lock a folder for a run. Nothing in it changes unless the run agrees with what it holds."""
    import filelock

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if {file.name for file in folder.iterdir()} - {_LOCK, _UNFINISHED}:
        read_manifest(folder)  # Someone else's folder does not even get a lock file.
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by a run that is still going.") from None
    with lock:
        holdings = Holdings(folder)
        _adopt(folder, manifest, holdings)
        for file in holdings.damaged:
            notify(f"{file} is damaged. It is set aside, and its replicates are computed again.")
            file.replace(folder / f"{file.name}.damaged")
        writer = Writer(folder, holdings.files)
        try:
            yield holdings, writer
        finally:
            writer.flush()


def _adopt(folder: Path, manifest: Manifest, holdings: Holdings) -> None:
    text, path = manifest.text().encode(), folder / NAME
    if not path.exists() or path.read_bytes() != text:
        if path.exists() and (
            why := next(differences(read_manifest(folder), manifest, holdings.pieces), None)
        ):
            raise InputError(f"{folder} cannot be used: {why}. Choose another folder.")
        # No check has covered facts that have no replicates beside them.
        checked = {(name, n) for name, n, _ in holdings.pieces}
        holdings.facts = {key: own for key, own in holdings.facts.items() if key in checked}
        (folder / SUMMARY).unlink(missing_ok=True)
        write_whole(folder, NAME, text)
    (folder / REPLICATES).mkdir(exist_ok=True)
