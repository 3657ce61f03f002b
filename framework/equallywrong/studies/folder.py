"""A stored folder: find what it holds, and add to it safely."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from attrs import evolve

from equallywrong.core.errors import InputError
from equallywrong.io.writing import TEMPORARY, check_output, write_whole
from equallywrong.simulation.jobs import Job, Outcome, Result
from equallywrong.studies import chunks
from equallywrong.studies.chunks import Series, Stored
from equallywrong.studies.manifest import NAME, Manifest, differences, read_manifest

REPLICATES, SUMMARY = "replicates", "summary.csv"
_LOCK = ".lock"
_CHUNK_NAME = re.compile(r"[0-9]{6,}-[0-9a-f]{16}\.parquet")
_CHUNK_SECONDS, _CHUNK_ROWS = 2.0, 250_000


def chunk_files(folder: Path) -> list[Path]:
    """A file of any other name among them is the user's."""
    found = (folder / REPLICATES).glob("*.parquet")
    return sorted(file for file in found if _CHUNK_NAME.fullmatch(file.name) and file.is_file())


def stored_files(folder: Path) -> list[Path]:
    return [folder / NAME, folder / SUMMARY, *chunk_files(folder)]


class StoredWork:
    """The finished work that a folder held when it was opened."""

    def __init__(self, folder: Path | None = None) -> None:
        self.pieces: dict[Series, dict[int, Stored]] = {}
        """By the first replicate of each."""
        self.baselines: chunks.Baselines = {}
        self.damaged: list[Path] = []
        self.files = [] if folder is None else chunk_files(folder)
        self._columns = lru_cache(maxsize=16)(chunks.read_columns)
        for file in self.files:
            if (found := chunks.contents(file)) is None:
                self.damaged.append(file)
                continue
            pieces, baselines = found
            for series, piece in pieces:
                self.pieces.setdefault(series, {})[piece.start] = piece
            self.baselines.update(baselines)

    def result(self, piece: Stored) -> Result:
        return piece.result(self._columns(piece.file))

    def of(self, job: Job) -> dict[str, Stored]:
        """The job's methods that are stored."""
        name, start = job.condition.name, -1 if job.piece is None else job.piece.start
        found = {m: self.pieces.get((name, job.n, m), {}).get(start) for m in job.methods}
        return {method: piece for method, piece in found.items() if piece is not None}

    def remaining(self, job: Job) -> Job | None:
        """The part of a job that is not stored; None if all of it is."""
        if job.piece is None:
            baseline = self.baselines.get((job.condition.name, job.n))
            needed = "posterior" in job.condition.methods
            return job if baseline is None or (needed and baseline.references is None) else None
        held = self.of(job)
        left = tuple(method for method in job.methods if method not in held)
        return evolve(job, methods=left) if left else None


def store(folder: Path, name: str, content: bytes | memoryview, *, sync: bool = True) -> None:
    try:
        write_whole(folder / name, content, sync=sync)
    except OSError as error:
        cause = f"{error.strerror}. All that was stored is kept, and the same command goes on"
        raise OSError(error.errno, cause, error.filename) from error


class Writer:
    """Gathers outcomes, and writes a chunk every few seconds."""

    def __init__(self, folder: Path, existing: Sequence[Path]) -> None:
        self._folder = folder
        self._number = max((int(file.name.partition("-")[0]) for file in existing), default=0)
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
            # A chunk cut short by a power failure fails its checksum, so none needs fsync.
            store(self._folder, name, content, sync=False)
        finally:
            # After Ctrl-C they must be written still, but never twice.
            if (self._folder / name).exists():
                self._done, self._rows, self._since = [], 0, time.monotonic()
                self._number += 1


@contextmanager
def opened(
    folder: Path, manifest: Manifest, inputs: Iterable[str | Path], notify: Callable[[str], None]
) -> Iterator[tuple[StoredWork, Writer]]:
    """Lock a folder for a run. Nothing in it changes unless the run agrees with what it holds."""
    import filelock

    _prepare(folder, [*inputs, *manifest.text_settings()])
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by a run that is still going.") from None
    with lock:
        stored_work = StoredWork(folder)
        _update_manifest(folder, manifest, stored_work)
        for file in [*folder.iterdir(), *(folder / REPLICATES).iterdir()]:
            if TEMPORARY.fullmatch(file.name) and not file.is_dir():
                file.unlink(missing_ok=True)
        for file in stored_work.damaged:
            notify(f"{file} is damaged. It is set aside, and its replicates are computed again.")
            file.replace(folder / f"{file.name}.damaged")
        writer = Writer(folder, stored_work.files)
        try:
            yield stored_work, writer
        finally:
            writer.flush()


def _prepare(folder: Path, inputs: Sequence[str | Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if any(file.name != _LOCK and not TEMPORARY.fullmatch(file.name) for file in folder.iterdir()):
        read_manifest(folder)  # Someone else's folder does not even get a lock file.
    # These two are written in place, where the others are replaced. Locking may empty a file.
    for path in (folder / _LOCK, folder / REPLICATES):
        if path.is_symlink() or (
            path.is_file() and path.stat().st_nlink > 1 and path.stat().st_size
        ):
            raise InputError(
                f"{path} is a link, and a run writes only inside its folder. "
                "Replace it with a copy, or choose another folder."
            )
    for name in (NAME, SUMMARY, _LOCK):
        check_output(folder / name, inputs)


def _update_manifest(folder: Path, manifest: Manifest, stored_work: StoredWork) -> None:
    """Store the new manifest, unless it conflicts with the replicates that the folder holds."""
    text, path = manifest.text().encode(), folder / NAME
    if not path.exists() or path.read_bytes() != text:
        if path.exists() and (
            why := next(differences(read_manifest(folder), manifest, stored_work.pieces), None)
        ):
            raise InputError(f"{folder} cannot be used: {why}. Choose another folder.")
        # No check has covered baselines that have no replicates beside them.
        checked = {(name, n) for name, n, _ in stored_work.pieces}
        stored_work.baselines = {k: v for k, v in stored_work.baselines.items() if k in checked}
        store(folder, NAME, text)
        (folder / SUMMARY).unlink(missing_ok=True)
    (folder / REPLICATES).mkdir(exist_ok=True)
