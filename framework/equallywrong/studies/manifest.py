"""The manifest: what a stored folder holds, and how that differs from what a run asks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, frozen

from equallywrong.base.errors import InputError
from equallywrong.base.problem import show
from equallywrong.experiments.blocks import Schedule
from equallywrong.experiments.jobs import Condition, Measure, Sampling
from equallywrong.studies.chunks import Series

FORMAT = 1
NAME = "manifest.json"


@frozen(eq=False)
class Manifest:
    title: str
    sampling: Sampling
    versions: Mapping[str, str]
    conditions: Sequence[Condition]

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
        "methods": {name: asdict(measure) for name, measure in condition.methods.items()},
        "sizes": [
            {"n": n, "schedule": asdict(schedule), "fingerprint": condition.fingerprints[n]}
            for n, schedule in condition.sizes.items()
        ],
    }


def _condition(entry: Mapping[str, Any]) -> Condition:
    return Condition(
        entry["name"],
        tuple(entry["models"]),
        {size["n"]: Schedule(**size["schedule"]) for size in entry["sizes"]},
        {name: Measure(**measure) for name, measure in entry["methods"].items()},
        int(entry["replicates"]),
        entry["problem"],
        dict(entry["settings"]),
        entry["citation"],
        {size["n"]: list(map(float, size["fingerprint"])) for size in entry["sizes"]},
    )


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / NAME).is_file():
        raise InputError(f"{folder} is not a stored run: it has no {NAME}.")
    try:
        data = json.loads(path.read_bytes())
        if (found := data["format"]) == FORMAT:
            return Manifest(
                str(data["title"]),
                Sampling(data["seed"], data["resamples"], data["expected_data"]),
                dict(data["versions"]),
                [_condition(entry) for entry in data["conditions"]],
            )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is another program's ({error!r}).") from error
    raise InputError(f"{folder} is in format {found}, and this version reads format {FORMAT}.")


def differences(old: Manifest, new: Manifest, held: Iterable[Series]) -> Iterator[str]:
    """Why the replicates that are `held` under the old manifest cannot stay under the new one."""
    for key, was in asdict(old.sampling).items():
        if (now := getattr(new.sampling, key)) != was:
            yield f"it was made with {key} = {show(was)}, and this run has {show(now)}"
    for name, was in old.versions.items():
        if (now := new.versions.get(name, was)) != was:
            yield f"it was made with {name} {was}, and this run has {now}"
    before, after = ({own.name: own for own in side.conditions} for side in (old, new))
    for name, n, method in held:
        if name not in before:
            yield f"it holds replicates of {name}, which its manifest does not list"
        elif name not in after:
            yield _absent(before[name], [own for own in new.conditions if own.name not in before])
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
            f"{key} = {show(value)}, where this run has {show(own.settings.get(key))}"
            for key, value in stored.settings.items()
            if show(own.settings.get(key)) != show(value)
        ]
        for own in added
        if own.problem == stored.problem
    ]
    if nearest := min(changes, key=len, default=[]):
        return f"it holds {stored.problem} with {', and '.join(nearest)}"
    return f"it holds {stored.name}, which this run leaves out"
