"""Find the separator, the header and the rows in the text of a table."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from statistics import mode

from attrs import evolve, frozen

from equallywrong.core.errors import InputError
from equallywrong.io.tables.flattened import draw_columns
from equallywrong.io.tables.scores import MAX_VALUES, Scores

SAMPLE = 100
"""How many lines at each end of a table show its layout."""

_SAMPLED_CELLS, _FEWEST_SAMPLED = 200_000, 5
"""Fewer lines do for a wide table."""

INDEX = re.compile(r"(?i)|#|index|idx|id|row|row\.?names|no\.?|unnamed: 0(\.\d)?|\.\.\.1")
_SUMMARY = re.compile(r"(?i)\W*((grand )?totals?|sum|mean|average)\b")
# Loose on purpose: a damaged or missing number must be refused, not taken for a name.
_VALUE = re.compile(r"(?i)\W*([\d.,' ]*\d(e[-+]?\d+)?|inf(inity)?|nan?|n/a)\W*|[-.?]")


@frozen
class Sheet:
    """A table whose cells are still text."""

    separator: str
    header: list[str] | None
    numeric: list[bool]
    """For each column, whether it mostly holds numbers."""
    rows: list[str]
    lines: list[int]
    """The line of the file that holds each row, from 1."""
    notices: tuple[str, ...]


def split(row: str, separator: str) -> list[str]:
    """The cells of one line."""
    cells = next(csv.reader([row], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def sample_size(rows: list[str], separator: str) -> int:
    width = rows[-1].count(separator) + 1 if rows else 1
    return min(SAMPLE, max(_SAMPLED_CELLS // width, _FEWEST_SAMPLED))


def has_row_numbers(rows: list[str], separator: str) -> bool:
    """Whether the first column could number the rows."""
    first = [split(row, separator)[0] for row in rows[: sample_size(rows, separator)]]
    return all(map(str.isdigit, first)) and len(set(first)) == len(first)


def find_table(text: str) -> Sheet:
    """Find the rows of numbers, skipping titles, padding and summary rows."""
    all_lines = text.replace("−", "-").split("\n")
    declared = re.match(r'"?sep=([,;\t|])', text)
    lines = [n for n, row in enumerate(all_lines, 1) if row.strip(' \t,;"') and n > bool(declared)]
    rows = [all_lines[n - 1] for n in lines]
    separator = (
        declared[1]
        if declared
        else _separator([row[: _SAMPLED_CELLS // 10] for row in rows[-SAMPLE:]])
    )
    _check_size(rows, separator)
    if separator == " ":
        rows = [row.strip().replace("\t", " ") for row in rows]
    while rows and all(row.startswith(separator) for row in rows):
        rows = [row[1:] for row in rows]

    notices = []
    while rows and _ends_with_summary(rows, separator):
        notices.append(f"Skipped line {lines.pop()}, a summary: {rows.pop()[:40]!r}.")
    numeric = _numeric_columns(rows[-sample_size(rows, separator) :], separator)
    header, start = _header(rows, lines, separator, numeric)
    titles = range(start - (header is not None))
    notices += [f"Skipped line {lines[i]}, a title: {rows[i][:40]!r}." for i in titles]
    if header and any(_values(header)):
        notices.append(f"Took line {lines[start - 1]} for the names of the columns.")
    above = lines[start - 1] if start else int(bool(declared))
    rows, lines = rows[start:], lines[start:]
    if not rows:
        raise InputError("there are no rows of numbers.")
    # Empty lines at the end are padding, but pandas writes a missing value as "".
    gaps = lines[-1] - above - len(lines) + all_lines[lines[-1] :].count('""')
    if len(numeric) == 1 and gaps:
        notices.append(f"Skipped empty lines among the values, which may be missing: {gaps:,}.")

    named = header is not None and len(header) >= len(numeric)
    decimal_commas = r"-?\d+,\d+(,-?\d+,\d+)*"
    if separator == "," and not named and all(re.fullmatch(decimal_commas, row) for row in rows):
        raise InputError(
            f"the commas in {rows[0][:40]!r} on line {lines[0]} may be decimal marks or "
            "separators. Use decimal points, or give every column a name."
        )
    if header is not None and not named:
        if numeric[0] and not has_row_numbers(rows, separator):
            raise InputError(f"line {lines[0]} has more cells than the header has names.")
        header = ["", *header]  # R leaves its row names without a name.
    numeric += [False] * (len(header or ()) - len(numeric))
    return Sheet(separator, header, numeric, rows, lines, tuple(notices))


def first_row_as_header(table: Sheet) -> Sheet:
    if len(table.rows) < 2:
        raise InputError("there are no rows of numbers.")
    return evolve(
        table,
        header=_trimmed(table.rows[0], table.separator),
        rows=table.rows[1:],
        lines=table.lines[1:],
        notices=(*table.notices, f"Took line {table.lines[0]} for the names of the columns."),
    )


def with_header(table: Sheet, named: Sequence[str] | None) -> Sheet:
    """A first row of numbers is the header if the user names columns by them."""
    if named and not table.header and set(named) <= set(split(table.rows[0], table.separator)):
        return first_row_as_header(table)
    return table


def _check_size(rows: list[str], separator: str) -> None:
    """Estimate the number of cells from the middle row, splitting no more of it than needed."""
    if rows:
        mark = None if separator == " " else separator
        cells = rows[len(rows) // 2].rstrip(separator).split(mark, MAX_VALUES // len(rows))
        Scores.check_size(len(rows) * len(cells))


def _ends_with_summary(rows: list[str], separator: str) -> bool:
    """Whether the last row is a total or a mean, and not an observation such as "Mean Street"."""
    if not _SUMMARY.match(rows[-1]):
        return False
    label, *cells = _trimmed(rows[-1], separator)
    if label.lower() == "average" and any(split(r, separator)[0] == label for r in rows[:-1]):
        return False  # It is a level of a factor.
    if not (cells and re.search(r"\w", _SUMMARY.sub("", label))):
        return True
    column = []
    for row in (_trimmed(row, separator) for row in rows[:-1] if not _SUMMARY.match(row)):
        with suppress(ValueError, IndexError):
            column.append(float(row[len(cells)].replace(",", ".")))
    try:
        stated = float(cells[-1].replace(",", "."))
    except ValueError:
        return False
    places = len(re.split("[.,]", cells[-1])[-1]) if re.search("[.,]", cells[-1]) else 0
    return not column or any(
        math.isclose(stated, value, rel_tol=1e-4, abs_tol=10.0**-places)
        for value in (sum(column), sum(column) / len(column))
    )


def _separator(rows: list[str]) -> str:
    bare = [re.sub(r'"[^"]*"', "x", row) for row in rows if re.search(r"\d", row)]
    for mark in "\t;|,":
        if 2 * sum(mark in row for row in bare) > len(bare):
            spaced = mark == "," and any(re.search(r"\d,\d+ +-?\d+,\d", row) for row in bare)
            return " " if spaced else mark
    return " "


def _trimmed(row: str, separator: str) -> list[str]:
    cells = split(row, separator)
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _values(cells: list[str]) -> list[bool]:
    return [bool(_VALUE.fullmatch(cell)) for cell in cells]


def _numeric_columns(rows: list[str], separator: str) -> list[bool]:
    kinds = [kind for row in rows if any(kind := _values(_trimmed(row, separator)))]
    if not kinds:
        raise InputError("there are no rows of numbers.")
    width = mode(len(kind) for kind in kinds)
    columns = zip(*(kind for kind in kinds if len(kind) == width), strict=True)
    return [2 * sum(column) >= len(column) for column in columns]


def _header(
    rows: list[str], lines: list[int], separator: str, numeric: list[bool]
) -> tuple[list[str] | None, int]:
    """The names of the columns, if there are any, and the position of the first row."""
    width, padded = len(numeric), len(split(rows[-1], separator))
    rows = rows[: sample_size(rows, separator)]
    top = [_trimmed(row.removeprefix("# "), separator) for row in rows]
    hits = [sum(map(min, _values(cells), numeric)) for cells in top]
    full = (i for i, cells in enumerate(top) if hits[i] == sum(numeric) and len(cells) >= width)
    first = next(full, len(top))
    above = [i for i in range(first) if not hits[i]]
    headers = [i for i in above if width - 1 <= len(top[i]) <= max(width, padded)]
    if not headers:
        start = next((i for i, hit in enumerate(hits) if hit), 0)
        if _is_numeric_header(top[start], rows[start + 1 :], separator):
            return top[start], start + 1
        if wrong := [i for i in above if len(top[i]) > 1 and not rows[i].startswith("#")]:
            raise InputError(
                f"line {lines[wrong[-1]]} has {len(top[wrong[-1]])} names, but the rows have "
                f"{width} cells. Give each column one name, in quotes if it holds a separator."
            )
        return None, start
    at = headers[-1]
    ambiguous = at - 1 in headers and lines[at - 1] + 1 == lines[at] and rows[at - 1][0] != "#"
    if ambiguous and len(top[at - 1]) >= len(top[at]):
        raise InputError(
            f"line {lines[at - 1]} or line {lines[at]} may be the header. Delete the other, "
            "or put an empty line under a title."
        )
    return top[at], at + 1


def _is_numeric_header(cells: list[str], below: list[str], separator: str) -> bool:
    """Whether a row of numbers is a header, as in pandas's 0,1,2 or ,0.1,0.5."""
    rows = [split(row, separator) for row in below]
    if len(cells) < 2 or not rows:
        return False
    if draw_columns(cells):
        return True
    if INDEX.fullmatch(cells[0]):
        return all(row[0].isdigit() or not _VALUE.fullmatch(row[0]) for row in rows)
    counting = any(cells == [str(k + i) for i in range(len(cells))] for k in (0, 1))
    return counting and not any(cell.isdigit() for row in rows for cell in row)
