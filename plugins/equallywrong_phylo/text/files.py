"""From a path to text."""

import gzip
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from equallywrong import InputError


@contextmanager
def naming(place: str | Path) -> Iterator[None]:
    """Begin the message of any `InputError` with the place where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_text(path: Path, kind: str, limit: int) -> str:
    """The text of a file of this kind, such as "a tree". Errors leave the path to the caller."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"This is a folder, not {kind} file.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"This is a pipe or a device. Save it as {kind} file.")
        if status.st_size > limit:
            raise InputError(f"The file has {status.st_size:,} bytes; the limit is {limit:,}.")
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The file ends in .gz, but is not gzipped, or is cut off.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"The file is not UTF-8 text (line {line:,}). "
            "Save it as plain text in UTF-8. If it is gzipped, its name must end in .gz."
        ) from None
    if len(text) > limit:
        raise InputError(f"The file unpacks to more than the limit of {limit:,} bytes.")
    if "\0" in text:
        raise InputError("The file is binary, not UTF-8 text. Save it as plain text in UTF-8.")
    if not text or text.isspace():
        raise InputError("The file is empty.")
    # Text pasted from a web page has no-break spaces, which would make names impossible to type.
    return text.replace("\xa0", " ")
