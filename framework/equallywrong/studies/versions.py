"""The versions of the code that a run's numbers depend on."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path

from equallywrong.methods.method import Method
from equallywrong.registry.hooks import PROJECT

_ALWAYS = PROJECT, "numpy", "scipy"


@cache
def _installed() -> dict[str, tuple[str, str]]:
    """Each plugin's top module and version, as this process first found them."""
    return {
        point.name: (point.module.partition(".")[0], point.dist.version if point.dist else "")
        for point in entry_points(group=PROJECT)
    }


def available(files: Iterable[str]) -> dict[str, str]:
    """The versions installed here. A plugin file's version is a hash of its text."""
    found = {name: version(name) for name in _ALWAYS}
    found |= {f"plugin {name}": release for name, (_, release) in _installed().items()}
    for path in map(Path, files):
        if path.is_file():
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            found[f"plugin file {path.name}"] = f"sha256:{digest[:16]}"
    return found


def needed(
    plugins: Iterable[str | None], methods: Iterable[Method], files: Iterable[str]
) -> dict[str, str]:
    """The versions that a run depends on, which leaves out the plugins that it does not use."""
    modules = {getattr(m.compute, "__module__", "").partition(".")[0] for m in methods}
    used = set(plugins)
    unused = {
        f"plugin {name}"
        for name, (module, _) in _installed().items()
        if name not in used and module not in modules
    }
    return {name: release for name, release in available(files).items() if name not in unused}
