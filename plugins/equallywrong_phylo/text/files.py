"""From a path to text."""

import stat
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
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"The file is not UTF-8 text (line {line:,}). "
            "Unpack it if it is compressed, or save it as plain text in UTF-8."
        ) from None
    if "\0" in text:
        raise InputError("The file is binary, not UTF-8 text. Save it as plain text in UTF-8.")
    if not text or text.isspace():
        raise InputError("The file is empty.")
    # Text pasted from a web page has no-break spaces, which would make names impossible to type.
    return text.replace("\xa0", " ")
