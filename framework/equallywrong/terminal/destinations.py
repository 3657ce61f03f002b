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
        operands = (
            arguments.get(p.name or "") for p in command.params if type(p) is click.Argument
        )
        contents = [file for operand in operands for file in _files_within(operand)]
        for name, value in arguments.items():
            if name in outputs:
                others = [plugin_files, contents, *(v for k, v in arguments.items() if k != name)]
                for path in map(Path, _texts(value)):
                    check_output(path, _texts(others))
                    outputs[name].check(path)
        return callback(**arguments)

    protected = copy.copy(command)
    protected.callback = checked
    return protected


def _files_within(operand: object) -> list[Path]:
    """The files of a folder of inputs. A study's folder is meant to take outputs, so has none."""
    if not isinstance(operand, Path):
        return []
    try:
        files = list(operand.iterdir())
    except OSError:  # It is no folder, or the command will say why it cannot be read.
        return []
    # Imported here, so that no command on a plain file waits for it.
    from equallywrong.studies.manifest import NAME

    return [] if operand / NAME in files else files


def _texts(value: object) -> Iterator[str | Path]:
    """All that could name a file. Only its problem knows whether a value of --set does."""
    if isinstance(value, str | Path):
        yield value
    elif isinstance(value, Mapping | Sequence):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
