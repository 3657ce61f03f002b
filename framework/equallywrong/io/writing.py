"""Atomic writes, and the check that an output is not also an input."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from equallywrong.core.errors import InputError

TEMPORARY = re.compile(r"\.writing(-[0-9a-f]{16})?")
"""The name of a file until it is complete. Only a killed process leaves one behind."""


def check_output(path: Path, others: Iterable[str | Path] = ()) -> None:
    """Check, before any work is done, that a file can be written and is not otherwise in use.

    Parameters
    ----------
    path : Path
        The file to write.
    others : iterable of str or Path
        Inputs and other outputs. Links and other spellings of them count too.

    Raises
    ------
    InputError
        If `path` is one of `others`, is a folder, or cannot be written.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong.extending import check_output
    >>> check_output(Path("result.csv"), ["data.csv"])
    """
    for other in others:
        if _same_file(path, other):
            raise InputError(
                f"Writing {path} would overwrite {other}, which is also in use. "
                "Choose another name."
            )
    if not path.parent.is_dir():
        raise InputError(f"{path}: The folder {path.parent} does not exist.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: This is a folder or a device, not a file.")
    if not all(os.access(part, os.W_OK) for part in (path, path.parent) if part.exists()):
        raise InputError(f"{path}: There is no permission to write it.")


def _same_file(path: Path, other: str | Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:  # One of them does not exist yet, or is text too long to be a path.
        return os.path.realpath(path) == os.path.realpath(other)
    except ValueError:  # Text with a null character names no file.
        return False


def write_whole(path: str | Path, content: str | bytes | memoryview, *, sync: bool = True) -> None:
    """Write a file atomically: a failure leaves the earlier file, and its error names the path.

    Parameters
    ----------
    path : str or Path
        A link here is replaced, and its target is untouched.
    content : str, bytes or memoryview
        Text is written as UTF-8.
    sync : bool
        Whether to wait for the disk, so that the file survives a power cut.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong.extending import write_whole
    >>> write_whole("note.txt", "done")
    >>> Path("note.txt").read_text()
    'done'
    """
    with _renamed_to(path := Path(path)) as temporary, temporary.open("xb") as file:
        if os.path.lexists(path) and stat.S_ISREG(mode := path.lstat().st_mode):
            with suppress(OSError):  # Some file systems have no permissions.
                temporary.chmod(stat.S_IMODE(mode))
        file.write(content.encode() if isinstance(content, str) else content)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def write_folder(path: Path, files: Mapping[str, str]) -> None:
    """Make a new folder with all of these files, by their paths within it, or make nothing."""
    with _renamed_to(path) as temporary:
        for name, text in files.items():
            (temporary / name).parent.mkdir(parents=True, exist_ok=True)
            write_whole(temporary / name, text)


@contextmanager
def _renamed_to(path: Path) -> Iterator[Path]:
    temporary = path.parent / f".writing-{os.urandom(8).hex()}"
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            if temporary.is_dir():
                shutil.rmtree(temporary)
            else:
                temporary.unlink()
