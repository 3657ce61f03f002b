"""The manifest: what a stored folder holds, and how that differs from what a run asks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, frozen

from equallywrong.core.comparison import sample_sizes
from equallywrong.core.errors import InputError
from equallywrong.core.problem import show
from equallywrong.simulation.blocks import Schedule, check_counts
from equallywrong.simulation.jobs import Condition, MethodTraits, Sampling
from equallywrong.studies.chunks import Series

FORMAT = 1
NAME = "manifest.json"


@frozen(eq=False)
class Manifest:
    title: str
    sampling: Sampling
    versions: Mapping[str, str]
    conditions: Sequence[Condition]

    def text_settings(self) -> set[str]:
        """The values of settings that may name input files."""
        values = (value for condition in self.conditions for value in condition.settings.values())
        return {value for value in values if isinstance(value, str)}

    def text(self) -> str:
        """Strict JSON, with a line for each condition."""
        head = {"format": FORMAT, "title": self.title, **asdict(self.sampling)}
        opening = json.dumps(head | {"versions": self.versions}, indent=1).removesuffix("\n}")
        lines = ",\n  ".join(json.dumps(_entry(condition)) for condition in self.conditions)
        return f'{opening},\n "conditions": [\n  {lines}\n ]\n}}\n'


def _entry(condition: Condition) -> dict[str, Any]:
    return {
        "name": condition.name,
        "problem": condition.problem,
        "settings": {
            key: show(value) if value in (np.inf, -np.inf) else value
            for key, value in condition.settings.items()
        },
        "citation": condition.citation,
        "models": condition.models,
        "replicates": condition.replicates,
        "methods": {name: asdict(traits) for name, traits in condition.methods.items()},
        "sizes": [
            {"n": n, "schedule": asdict(schedule), "fingerprint": condition.fingerprints[n]}
            for n, schedule in condition.sizes.items()
        ],
    }


_NONE = type(None)
_CONDITION = {
    "name": str,
    "problem": (str, _NONE),
    "settings": {str: (str, int, float, _NONE)},
    "citation": str,
    "models": [str],
    "replicates": int,
    "methods": {str: {"test": bool, "simplex": bool, "caution": str}},
    "sizes": [
        {
            "n": int,
            "schedule": {"largest": int, "slow_piece": int, "shared": bool},
            "fingerprint": [(int, float)],
        }
    ],
}
_SCHEMA = {
    "title": str,
    "seed": int,
    "resamples": (int, float, _NONE),
    "expected_data": bool,
    "versions": {str: str},
    "conditions": [_CONDITION],
}


def _conforming(value: Any, schema: Any, place: str) -> Any:
    """Validate a JSON value, and drop keys that the schema lacks. The key `str` matches any key."""
    allowed = (type(schema),) if isinstance(schema, dict | list) else schema
    if type(value) not in (allowed if isinstance(allowed, tuple) else (allowed,)):
        raise InputError(f"{place} cannot be {json.dumps(value)[:40]}.")
    if isinstance(schema, list):
        return [_conforming(item, schema[0], f"{place}[{j}]") for j, item in enumerate(value)]
    if not isinstance(schema, dict):
        return value
    fields = dict.fromkeys(value, schema[str]) if str in schema else schema
    if missing := [key for key in fields if key not in value]:
        raise InputError(f"{place} lacks the key {missing[0]!r}.")
    return {key: _conforming(value[key], part, f"{place}.{key}") for key, part in fields.items()}


def _condition(entry: Mapping[str, Any]) -> Condition:
    name, sizes, models = entry["name"], entry["sizes"], entry["models"]
    sample_sizes(size["n"] for size in sizes)
    check_counts(entry["replicates"], 0)
    schedules = {size["n"]: Schedule(**size["schedule"]) for size in sizes}
    if any(min(schedule.largest, schedule.slow_piece) < 1 for schedule in schedules.values()):
        raise InputError(f"A schedule of {name} has pieces of no replicates.")
    if not entry["methods"] or not 2 <= len(set(models)) == len(models):
        raise InputError(f"{name} needs a method, and two or more models with different names.")
    return Condition(
        name,
        tuple(models),
        schedules,
        {method: MethodTraits(**traits) for method, traits in entry["methods"].items()},
        entry["replicates"],
        entry["problem"],
        entry["settings"],
        entry["citation"],
        {size["n"]: list(map(float, size["fingerprint"])) for size in sizes},
    )


def _manifest(data: Mapping[str, Any]) -> Manifest:
    conditions = [_condition(entry) for entry in data["conditions"]]
    if not 1 <= len({condition.name for condition in conditions}) == len(conditions):
        raise InputError("It must list at least one condition, and each only once.")
    settings: dict[str, set[str]] = {}
    for condition in conditions:
        problem, keys = condition.problem or condition.name, set(condition.settings)
        if differing := keys ^ settings.setdefault(problem, keys):
            raise InputError(f"Only some conditions of {problem} set {min(differing)}.")
    schedules = {schedule for condition in conditions for schedule in condition.sizes.values()}
    if data["expected_data"] and schedules != {Schedule(1, 1, shared=False)}:
        raise InputError("Its schedules are not those of a run with expected_data.")
    sampling = Sampling(data["seed"], data["resamples"], data["expected_data"])
    return Manifest(data["title"], sampling, data["versions"], conditions)


def damaged_manifest(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder / NAME} is damaged, or is another program's: {cause.removesuffix('.')}. "
        "Undo any edit to it, or run again into another folder."
    )


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / NAME).is_file():
        raise InputError(f"{folder} is not a stored run: it has no {NAME}.")
    try:
        data = json.loads(path.read_bytes())
        if (found := _conforming(data, {"format": int}, "manifest")["format"]) == FORMAT:
            return _manifest(_conforming(data, _SCHEMA, "manifest"))
    except (ValueError, OverflowError, RecursionError) as error:
        raise damaged_manifest(folder, str(error)) from error
    raise InputError(f"{folder} is in format {found}, and this version reads format {FORMAT}.")


def differences(old: Manifest, new: Manifest, stored: Iterable[Series]) -> Iterator[str]:
    """Why the replicates `stored` under the old manifest cannot be kept under the new one."""
    for key, was in asdict(old.sampling).items():
        if (now := getattr(new.sampling, key)) != was:
            yield f"it was made with {key} = {show(was)}, and this run has {show(now)}"
    for name, was in old.versions.items():
        if (now := new.versions.get(name, was)) != was:
            yield f"it was made with {name} {was}, and this run has {now}"
    before, after = ({c.name: c for c in side.conditions} for side in (old, new))
    for name, n, method in stored:
        if name not in before:
            yield f"it holds replicates of {name}, which its manifest does not list"
        elif name not in after:
            yield _absent(before[name], [c for c in new.conditions if c.name not in before])
        elif n not in after[name].sizes:
            yield f"it holds n = {n} of {name}, which this run leaves out"
        elif method not in after[name].methods:
            yield f"it holds the method {method} for {name}, which this run leaves out"
        elif not same_experiment(before[name], after[name], n):
            yield f"the truth, models or priors of {name} have changed since it was made"


def same_experiment(first: Condition, second: Condition, n: int) -> bool:
    one, other = first.fingerprints.get(n, ()), second.fingerprints[n]
    return (
        (first.models, first.sizes.get(n), len(one)) == (second.models, second.sizes[n], len(other))
    ) and np.allclose(one, other, rtol=1e-9, atol=1e-12)


def _absent(stored: Condition, added: Sequence[Condition]) -> str:
    """Name the settings that set it apart from the most similar of the new conditions."""
    changes = [
        [
            f"{key} = {show(value)}, where this run has {show(candidate.settings.get(key))}"
            for key, value in stored.settings.items()
            if show(candidate.settings.get(key)) != show(value)
        ]
        for candidate in added
        if candidate.problem == stored.problem
    ]
    if nearest := min(changes, key=len, default=[]):
        return f"it holds {stored.problem} with {', and '.join(nearest)}"
    return f"it holds {stored.name}, which this run leaves out"
