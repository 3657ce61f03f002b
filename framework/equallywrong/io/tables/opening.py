"""Open a user's file within the limits, and name it in every error."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from equallywrong.core.errors import InputError
from equallywrong.io.tables.checks import check_limit

MAX_BYTES = 200 * 10**6
MAX_LINES = 2 * 10**6


@contextmanager
def naming_errors(source: str | Path) -> Iterator[None]:
    """Put the name of a file or a fit on every error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or source}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: this is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except (InputError, csv.Error) as error:
        named = str(error).startswith(f"{source}: ")
        raise InputError(str(error) if named else f"{source}: {error}") from error


@contextmanager
def reading(path: str | Path) -> Iterator[Path]:
    with naming_errors(path):
        check_limit(Path(path).stat().st_size, MAX_BYTES, "bytes")
        yield Path(path)


def text_of(file: Path) -> str:
    check_limit(file.stat().st_size, MAX_BYTES, "bytes")
    text = file.read_text(encoding="utf-8-sig")
    check_limit(text.count("\n"), MAX_LINES, "lines")
    return text
