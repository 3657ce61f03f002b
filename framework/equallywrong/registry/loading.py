"""Load plugins, one at a time, so that a broken one spoils nothing else."""

import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import click
import pluggy
from attrs import evolve, frozen

from equallywrong.core.errors import InputError, unknown
from equallywrong.core.problem import Problem
from equallywrong.io.tables import Reader
from equallywrong.methods.method import Method
from equallywrong.registry import builtin, hooks
from equallywrong.reproduction.exhibits import Exhibit

T = TypeVar("T")
_KINDS: dict[str, type] = {
    "problem": Problem,
    "method": Method,
    "reader": Reader,
    "exhibit": Exhibit,
    "command": click.Command,
}


@frozen(eq=False)
class Registry:
    """Everything that the core and the plugins offer: the result of `load_registry`.

    Attributes
    ----------
    problems, methods, readers, commands : mapping
        By name. `problem(name)` and `method(name)` raise an `InputError` for an unknown one.
    exhibits : tuple of Exhibit
        The papers' tables and figures.
    faults : tuple of str
        What went wrong while loading: a plugin that failed, or a name given twice.
    """

    problems: Mapping[str, Problem]
    methods: Mapping[str, Method]
    readers: Mapping[str, Reader]
    commands: Mapping[str, click.Command]
    exhibits: tuple[Exhibit, ...]
    faults: tuple[str, ...]

    def problem(self, name: str) -> Problem:
        return _find("problem", name, self.problems)

    def method(self, name: str) -> Method:
        return _find("method", name, self.methods)


def _find(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise unknown(kind, name, known)
    return known[name]


def load_registry(files: Iterable[str | Path] = ()) -> Registry:
    """Load the installed plugins, and any that are given as files.

    Parameters
    ----------
    files : iterable of str or Path
        Python files to load as plugins, without installing them.

    Returns
    -------
    Registry
        A fault in an installed plugin is listed in its `faults`.

    Raises
    ------
    InputError
        For a fault in one of the `files`.

    Examples
    --------
    >>> import equallywrong as ew
    >>> "fair-coin" in ew.load_registry().problems
    True
    """
    # The plugins that ship with the core come first, so that no other can take their names.
    installed = sorted(
        entry_points(group=hooks.PROJECT),
        key=lambda point: (point.dist is None or point.dist.name != hooks.PROJECT, point.name),
    )
    sources: list[tuple[str, Callable[[], object], bool]] = [("core", lambda: builtin, False)]
    sources += [(point.name, point.load, False) for point in installed]
    sources += [(str(file), partial(_import_file, Path(file)), True) for file in files]
    named: dict[str, dict[str, Any]] = {kind: {} for kind in _KINDS if kind != "exhibit"}
    owners: dict[tuple[str, str], str] = {}
    exhibits: list[Exhibit] = []
    faults: list[str] = []
    for plugin, load, is_file in sources:
        items_by_kind, plugin_faults = [], []
        try:
            items_by_kind = _collect(load())
        except (Exception, SystemExit) as error:
            prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            plugin_faults.append(f"Plugin {plugin!r} could not be loaded. {prefix}{error}")
        for kind, item in items_by_kind:
            if kind == "exhibit":
                exhibits.append(item)
            elif (owner := owners.get((kind, item.name))) is not None:
                plugin_faults.append(
                    f"Plugin {plugin!r} offers the {kind} {item.name!r}, but plugin {owner!r} "
                    "has that name already and keeps it."
                )
            else:
                owners[kind, item.name] = plugin
                named[kind][item.name] = evolve(item, plugin=plugin) if kind == "problem" else item
        if plugin_faults and is_file:
            raise InputError(plugin_faults[0])
        faults += plugin_faults
    by_name = {f"{kind}s": items for kind, items in named.items()}
    return Registry(**by_name, exhibits=tuple(exhibits), faults=tuple(faults))


def _collect(plugin: object) -> list[tuple[str, Any]]:
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise InputError("It has no function marked with @hookimpl.")
    items_by_kind = []
    for kind, expected in _KINDS.items():
        for items in getattr(manager.hook, hook := f"{hooks.PROJECT}_{kind}s")():
            for item in items:
                if not isinstance(item, expected):
                    raise InputError(
                        f"{hook} gave a {type(item).__name__}, not a {expected.__name__}."
                    )
                items_by_kind.append((kind, item))
    return items_by_kind


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError("There is no such file.")
    name = "equallywrong_file_" + hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise InputError("Its name must end in .py.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
