"""Study files: grids of conditions, in TOML."""

import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from attrs import field, frozen

from equallywrong.core.comparison import sample_sizes
from equallywrong.core.errors import InputError, unknown
from equallywrong.core.problem import Problem, Value
from equallywrong.registry.loading import Registry
from equallywrong.simulation.blocks import check_counts
from equallywrong.simulation.jobs import Sampling

MAX_CONDITIONS = 100_000
"""Each n of a condition counts."""
_INHERITED = "n", "methods", "replicates"
_NUMBER = int, float
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "title": ((str,), "text"),
    "seed": ((int,), "a whole number"),
    "resamples": ((int,), "a whole number"),
    "expected_data": ((bool,), "true or false"),
    "grid": ((list,), "a list of tables, each headed [[grid]]"),
    "problem": ((str,), "a name"),
    "set": ((dict,), "a table, headed [grid.set]"),
    "n": ((*_NUMBER, list, dict), "a number, a list or a range"),
    "methods": ((str, list), "a name or a list of names"),
    "replicates": (_NUMBER, "a number"),
    "from": (_NUMBER, "a number"),
    "to": (_NUMBER, "a number"),
    "count": ((int,), "a whole number"),
    "log": ((bool,), "true or false"),
}


@frozen
class Grid:
    """One problem, at every combination of some values of its settings."""

    problem: str
    values: Mapping[str, Sequence[Value]] = field(factory=dict)
    sizes: Sequence[float] | None = None
    methods: Sequence[str] = ()
    replicates: float = 1000
    place: str = ""
    """Where it was written, for messages."""

    def settings(self) -> Iterator[dict[str, Value]]:
        for values in itertools.product(*self.values.values()):
            yield dict(zip(self.values, values, strict=True))


@frozen
class Study:
    title: str
    grids: Sequence[Grid]
    sampling: Sampling
    file: Path | None = None


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where in a file the bad input lies."""
    try:
        yield
    except (InputError, OverflowError) as error:  # TOML's integers can be too large for a float.
        if not place:
            raise
        raise InputError(f"{place}: {error}") from error


def check_size(count: int) -> None:
    if count > MAX_CONDITIONS:
        raise InputError(
            f"A study can have {MAX_CONDITIONS:,} conditions, counting each n, and this one has "
            f"{count:,} or more. Split it."
        )


def read_study(path: Path, registry: Registry) -> Study:
    try:
        top = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    with at(str(path)):
        _check(top, ["title", "seed", "resamples", "expected_data", *_INHERITED, "grid"], ["grid"])
        sampling = Sampling(
            **{k: top[k] for k in ("seed", "resamples", "expected_data") if k in top}
        )
        if not top["grid"]:
            raise InputError("There is no [[grid]].")
    defaults = _inherited_fields(top, registry, str(path))
    grids, count = [], 0
    for number, table in enumerate(top["grid"], start=1):
        grids.append(grid := _grid(table, defaults, registry, f"{path}, grid {number}"))
        count += math.prod(map(len, grid.values.values())) * len(grid.sizes or [0])
        with at(grid.place):
            check_size(count)
    return Study(top.get("title", path.stem), grids, sampling, path)


def _check(table: Any, allowed: Sequence[str], needed: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise InputError(f"It must be a table, not {table!r}.")
    for key, value in table.items():
        if key not in allowed:
            raise unknown("key", key, allowed)
        types, words = _KINDS[key]
        if type(value) not in types:
            raise InputError(f"{key} must be {words}, not {value!r}.")
    for key in needed:
        if key not in table:
            raise InputError(f"The key {key!r} is missing.")


def _grid(table: Any, defaults: Mapping[str, Any], registry: Registry, place: str) -> Grid:
    with at(place):
        _check(table, ["problem", "set", *_INHERITED], ["problem"])
        problem = registry.problem(table["problem"])
    values: dict[str, list[Value]] = {}
    for key, given in table.get("set", {}).items():
        with at(f"{place}, set.{key}"):
            if (name := key.replace("-", "_")) in values:
                raise InputError(f"{name} is set twice.")
            values[name] = _settings(problem, key, given)
    inherited = {**defaults, **_inherited_fields(table, registry, place)}
    return Grid(problem.name, values, place=place, **inherited)


def _settings(problem: Problem, key: str, given: Any) -> list[Value]:
    setting = problem.setting(key)
    values = _values(given, (*_NUMBER, str), "a number or text")
    return list(dict.fromkeys(map(setting.parse, values)))


def _inherited_fields(table: Mapping[str, Any], registry: Registry, place: str) -> dict[str, Any]:
    """Those of a `Grid`'s fields that may also be given once, at the top of the file."""
    fields: dict[str, Any] = {}
    if "n" in table:
        with at(f"{place}, n"):
            sizes = _values(table["n"], _NUMBER, "a number")
            fields["sizes"] = sample_sizes(map(round, sizes) if type(table["n"]) is dict else sizes)
    if "methods" in table:
        with at(f"{place}, methods"):
            names = _values(table["methods"], (str,), "a name")
            fields["methods"] = [registry.method(name).name for name in names]
    if "replicates" in table:
        with at(place):
            check_counts(table["replicates"], 0)
            fields["replicates"] = table["replicates"]
    return fields


def _values(given: Any, types: tuple[type, ...], words: str) -> list[Any]:
    values = _range(given) if type(given) is dict else given if type(given) is list else [given]
    if not values:
        raise InputError("The list is empty.")
    for value in values:
        if type(value) not in types:
            raise InputError(f"Each value must be {words}, not {value!r}.")
    return values


def _range(table: dict[str, Any]) -> list[float]:
    _check(table, ["from", "to", "count", "log"], ["from", "to", "count"])
    ends, count, log = (table["from"], table["to"]), table["count"], table.get("log", False)
    if count < 2:
        raise InputError(f"count must be at least 2, not {count}.")
    check_size(count)
    if not all((0 if log else -1e300) < end < 1e300 for end in ends):
        raise InputError(f"from and to must be finite{' and above 0' * log}.")
    first, last = map(float, ends)
    values = np.geomspace(first, last, count) if log else np.linspace(first, last, count)
    # Rounded, so that 0.3 is the same condition in every range that passes through it.
    tiny = 0 if log else 1e-13 * abs(last - first)
    return [float(f"{value:.12g}") if abs(value) > tiny else 0.0 for value in values]
