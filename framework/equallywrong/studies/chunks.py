"""Parquet files of replicates. Each lists its contents in its footer, and its hash in its name."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from attrs import astuple, frozen

from equallywrong.core.batch import Array
from equallywrong.simulation.jobs import Baseline, Job, Outcome, Result
from equallywrong.simulation.statistics import Row

Series: TypeAlias = tuple[str, int, str]
"""A condition's name, n and a method."""
Baselines: TypeAlias = dict[tuple[str, int], Baseline]
"""By a condition's name and n."""
Columns: TypeAlias = tuple[Array, Array, Sequence[str | None]]
"""A file's supports, errors and causes. The causes are left out if nothing in it failed."""
_FOOTER = b"equallywrong"


@frozen
class Stored:
    """The location in a Parquet file of one method's results for consecutive replicates."""

    file: Path
    first_row: int
    start: int
    size: int
    models: int

    def result(self, columns: Columns) -> Result:
        support, error, causes = columns
        rows = slice(self.first_row, self.first_row + self.size * self.models)
        shape = self.size, self.models
        failed = {j: why for j, why in enumerate(causes[rows][:: self.models]) if why is not None}
        return Result(support[rows].reshape(shape), error[rows].reshape(shape), failed)


def checksum(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def encode(done: Sequence[tuple[Job, Outcome]]) -> memoryview:
    """A row for each replicate, method and model."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    pieces = [
        ((job.condition.name, job.n, method), job.piece.start, job.condition.models, result)
        for job, outcome in done
        if job.piece is not None
        for method, result in outcome.results.items()
    ]
    footer = {
        "pieces": [[*series, start, *result.values.shape] for series, start, _, result in pieces],
        "facts": [
            [job.condition.name, job.n, *astuple(outcome.baseline)]
            for job, outcome in done
            if outcome.baseline is not None
        ],
    }
    table, sink = _table(pieces), pa.BufferOutputStream()
    # Supports are noise to a compressor, and trying would cost more than the rest together.
    with pq.ParquetWriter(
        sink,
        table.schema,
        use_dictionary=["condition", "n", "method", "model", "cause"],
        column_encoding={"replicate": "DELTA_BINARY_PACKED"},
        compression="none",
        write_statistics=False,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_FOOTER: json.dumps(footer)})
    return memoryview(sink.getvalue())


def _table(pieces: Sequence[tuple[Series, int, Sequence[str], Result]]) -> Any:
    lengths = np.array([result.values.size for *_, result in pieces], dtype=int)
    total, words = int(lengths.sum()), dict[str, dict[str, int]]()

    def code(column: str, word: str) -> int:
        known = words.setdefault(column, {})
        return known.setdefault(word, len(known))

    def each(values: Sequence[int], dtype: type) -> Array:
        return np.repeat(np.array(values, dtype=dtype), lengths)

    replicate, support, error = np.empty(total, np.int64), np.empty(total), np.empty(total)
    model, cause = np.empty(total, np.int32), np.full(total, -1, np.int32)
    for end, (_, start, models, result) in zip(lengths.cumsum(), pieces, strict=True):
        part, (size, count) = slice(end - result.values.size, end), result.values.shape
        for k, name in enumerate(models):
            replicate[part][k::count] = np.arange(start, start + size)
            model[part][k::count] = code("model", name)
        support[part], error[part] = result.values.ravel(), result.error.ravel()
        for row, why in result.causes.items():
            cause[part][row * count : (row + 1) * count] = code("cause", why)
    columns = {
        "condition": each([code("condition", series[0]) for series, *_ in pieces], np.int32),
        "n": each([series[1] for series, *_ in pieces], np.int64),
        "method": each([code("method", series[2]) for series, *_ in pieces], np.int32),
        "replicate": replicate,
        "model": model,
        "support": support,
        "error": error,
        "failed": cause >= 0,
        "cause": cause,
    }
    return _arrow(columns, words)


def _arrow(columns: Mapping[str, Array], words: Mapping[str, Mapping[str, int]]) -> Any:
    """Built on the arrays' own memory: `pyarrow.array` would first import pandas, which is slow."""
    import pyarrow as pa

    def bits(flags: Array) -> Any:
        return pa.py_buffer(np.packbits(flags, bitorder="little"))

    def column(name: str, values: Array) -> Any:
        data = bits(values) if values.dtype == bool else pa.py_buffer(values)
        valid = bits(values >= 0) if name == "cause" else None
        array = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])
        if values.dtype != np.int32:
            return array
        texts = [word.encode(errors="backslashreplace") for word in words.get(name, ())]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        labels = pa.StringArray.from_buffers(
            len(texts), *map(pa.py_buffer, (ends, b"".join(texts)))
        )
        return pa.DictionaryArray.from_arrays(array, labels, safe=False)

    arrays = [column(name, values) for name, values in columns.items()]
    schema = pa.schema(
        pa.field(name, array.type, nullable=name == "cause")
        for name, array in zip(columns, arrays, strict=True)
    )
    return pa.Table.from_arrays(arrays, schema=schema)


def contents(file: Path) -> tuple[list[tuple[Series, Stored]], Baselines] | None:
    """What a file's footer lists; None if the file fails its checksum."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    content = file.read_bytes()
    if checksum(content) != file.stem.rpartition("-")[2]:
        return None
    footer = json.loads(pq.read_metadata(pa.BufferReader(content)).metadata[_FOOTER])
    pieces, row = [], 0
    for name, n, method, start, size, models in footer["pieces"]:
        pieces.append(((name, n, method), Stored(file, row, start, size, models)))
        row += size * models
    baselines = {
        (name, n): Baseline(best, None if rows is None else tuple(Row(*fields) for fields in rows))
        for name, n, best, rows in footer["facts"]
    }
    return pieces, baselines


def read_columns(file: Path) -> Columns:
    import pyarrow.parquet as pq

    with pq.ParquetFile(file) as source:
        table = source.read(["support", "error", "cause"], use_threads=False).combine_chunks()
    support, error = (np.from_dlpack(table[name].chunk(0)) for name in ("support", "error"))
    causes = table["cause"].to_pylist() if table["cause"].null_count < len(table) else []
    return support, error, causes
