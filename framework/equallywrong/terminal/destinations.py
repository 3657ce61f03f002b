"""Options that name a file to write, and the check that no command writes over what it reads."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from equallywrong.io.writing import check_output


class OutputFile(click.Path):
    """The click type of an option that names a file to write.

    Before its work begins, the command refuses a path that any of its other arguments also names.

    Parameters
    ----------
    check : callable
        Takes the path, and raises `InputError` to refuse it, as for a wrong suffix.
    """

    def __init__(self, check: Callable[[Path], None] = check_output) -> None:
        super().__init__(path_type=Path, readable=False)
        self.check = check


def protecting_inputs(command: click.Command, plugin_files: Sequence[str]) -> click.Command:
    """The command, but it first refuses an `OutputFile` that any of its other arguments names."""
    outputs = {p.name: p.type for p in command.params if isinstance(p.type, OutputFile)}
    if not outputs or (callback := command.callback) is None:
        return command

    def checked(**arguments: Any) -> Any:
        for name, value in arguments.items():
            if name in outputs:
                others = [plugin_files, *(v for key, v in arguments.items() if key != name)]
                for path in map(Path, _texts(value)):
                    check_output(path, _texts(others))
                    outputs[name].check(path)
        return callback(**arguments)

    protected = copy.copy(command)
    protected.callback = checked
    return protected


def _texts(value: object) -> Iterator[str | Path]:
    """All that could name a file. Only its problem knows whether a value of --set does."""
    if isinstance(value, str | Path):
        yield value
    elif isinstance(value, Mapping | Sequence):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
