"""Variable selection in linear regression: the `select` command, and the problem `regression`."""

import click
import lazy_loader as lazy

from equallywrong import Problem, hookimpl
from equallywrong_regression.command import select_command
from equallywrong_regression.problem import REGRESSION

# Every command loads this plugin, so the names in `__init__.pyi` load only when used.
__getattr__, _, __all__ = lazy.attach_stub(__name__, __file__)


@hookimpl
def equallywrong_problems() -> list[Problem]:
    return [REGRESSION]


@hookimpl
def equallywrong_commands() -> list[click.Command]:
    return [select_command]
