"""Read a file of log-likelihoods or of raw observations, and refuse what cannot be used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.tables.arrays import as_scores
from equallywrong.io.tables.cells import read_cells, sample
from equallywrong.io.tables.checks import (
    MAX_MODELS,
    check_limit,
    checked,
    group_position,
    looks_like_names,
    numbered,
    positions,
    refuse_ambiguous_header,
)
from equallywrong.io.tables.flattened import draw_columns, refuse_repeated_draws
from equallywrong.io.tables.layout import (
    INDEX,
    Sheet,
    find_table,
    first_row_as_header,
    has_row_numbers,
    with_header,
)
from equallywrong.io.tables.opening import MAX_BYTES, reading, text_of
from equallywrong.io.tables.scores import Reader, Scores


def read_scores(
    path: str | Path,
    readers: Sequence[Reader] = (),
    columns: Sequence[str] | None = None,
    group: str | None = None,
    **known: Any,
) -> Scores:
    """Read log-likelihoods from a NumPy file, a format that a reader recognises, or a table.

    What else is `known` of the table goes to `checked`.
    """
    with reading(path) as file:
        if file.suffix.lower() in (".npy", ".npz"):
            return as_scores(_numpy_table(file, group), columns, group, **known)
        return checked(text_scores(file, readers, columns, group), columns, **known)


def text_scores(
    file: Path, readers: Sequence[Reader], columns: Sequence[str] | None, group: str | None
) -> Scores:
    """As the file has them, unchecked."""
    text = text_of(file)
    read = next((reader.read for reader in readers if reader.recognises(text)), None)
    if read and group is not None:
        group_position(None, group, columns)
    return read(text) if read else _table_scores(text, columns, group)


def read_labels(path: str | Path, count: int) -> list[str]:
    """`count` labels, one on each line, under a heading or not."""
    with reading(path) as file:
        labels = [line.strip(' \t,;"') for line in text_of(file).strip().splitlines()]
    return labels[1:] if len(labels) == count + 1 else labels


def read_observations(
    path: str | Path, columns: Sequence[str] | None = None, group: str | None = None
) -> tuple[Array, tuple[str, ...], list[str] | None]:
    """Raw observations, (n,) or (n, c); notices; and the labels in the column named `group`."""
    with reading(path) as file:
        table = with_header(find_table(text_of(file)), columns)
        at = None if group is None else group_position(table.header, group, columns)
        chosen, notices = (
            _data_columns(table, at) if columns is None else (positions(table.header, columns), ())
        )
        values, texts = read_cells(table, chosen)
        if (infinite := np.isinf(values).any(axis=1)).any():
            raise InputError(f"line {table.lines[infinite.argmax()]} has an infinite value.")
    if (values == values.round()).all() and np.abs(values).max() < 2**53:
        values = values.astype(np.int64)
    groups = None if at is None else texts(at)
    return values[:, 0] if len(chosen) == 1 else values, table.notices + notices, groups


def _data_columns(
    table: Sheet, group: int | None, index: bool = False
) -> tuple[list[int], tuple[str, ...]]:
    """All but the groups and those named as an index. With `index` the first is one by any name."""
    header, columns = table.header, [k for k in range(len(table.numeric)) if k != group]
    if not columns:
        raise InputError("there is no column but the groups.")
    start = int(index and group != 0)
    while header and start < len(columns) - 1 and INDEX.fullmatch(header[columns[start]]):
        start += 1
    names = [repr(header[k]) if header and header[k] else k + 1 for k in columns[:start]]
    return columns[start:], tuple(f"Column {n} is an index, not data." for n in names)


def _table_scores(text: str, named: Sequence[str] | None, group: str | None) -> Scores:
    table = with_header(find_table(text), named)
    width = len(table.numeric)
    at = None if group is None else group_position(table.header, group, named)
    if named is not None and table.header:
        columns, notices = positions(table.header, named), tuple[str, ...]()
    else:
        check_limit(width - 2, MAX_MODELS, "models")
        if table.header and table.header[0].lower() in ("model", "tree") and width > 3 and at != 0:
            raise InputError(
                f"the table looks transposed, since its first column is named {table.header[0]!r}. "
                "Give one row to each observation, and that column another name."
            )
        index = has_row_numbers(table.rows, table.separator) or not table.numeric[0]
        columns, notices = _data_columns(table, at, width > 1 and index)
    numbering = draw_columns(table.header or ())
    columns = [k for k in columns if k not in numbering] or columns
    values, texts = read_cells(table, columns)
    refuse_repeated_draws([texts(k) for k in numbering])
    labels = [] if 0 in columns or at == 0 else texts(0)
    if not table.header and named is None and looks_like_names(values):
        first, rest = values[0], values[1:]
        # Whole numbers above every value of a column can only be names.
        if (first == first.round()).all() and (first > rest.max(axis=0) + 1).any():
            table, values, labels = first_row_as_header(table), rest, labels[1:]
        else:
            refuse_ambiguous_header(values, f"line {table.lines[0]}")
    names = tuple(table.header[k] for k in columns) if table.header else numbered(len(columns))
    scores = Scores(names, values, labels=labels or None, notices=table.notices + notices)
    scores = scores if at is None else evolve(scores, groups=texts(at))
    return scores.printed_as([[c.replace(",", ".") for c in s] for s in sample(table, columns)])


def load_numpy(file: Path) -> Array | dict[str, Array]:
    """One array, mapped from the disk, or an archive's arrays by name."""
    try:
        loaded = np.load(file, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            check_limit(sum(item.file_size for item in loaded.zip.infolist()), MAX_BYTES, "bytes")
            return {name: np.asarray(loaded[name]) for name in loaded}
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("it announces an array that is past the limit of memory.") from error
    except (ValueError, EOFError, BadZipFile) as error:
        raise InputError("this is not a NumPy file of plain numbers, or it is cut off.") from error


def _numpy_table(file: Path, group: str | None) -> Array | dict[str, Array]:
    loaded = load_numpy(file)
    named = isinstance(loaded, dict)
    arrays = loaded if isinstance(loaded, dict) else {"": loaded}
    Scores.check_size(sum(array.size for array in arrays.values()))
    shapes = sorted({array.shape for array in arrays.values()})
    if len(shapes) != 1 or len(shapes[0]) != (1 if named else 2):
        expected = (
            "one 1-D array for each model, all of one length"
            if named
            else "one array of observations × models"
        )
        raise InputError(f"expected {expected}, but the shapes are {shapes}.")
    if any(array.dtype.kind not in "fiu" for name, array in arrays.items() if name != group):
        raise InputError("the values are not real numbers.")
    return loaded
