"""`run-experiment`: load the plugins, run one command, and turn errors into plain messages."""

import argparse
import gc
import io
import sys
import warnings
from collections.abc import Sequence

import click

from equallywrong.core.errors import ComputationError, InputError
from equallywrong.registry.loading import Registry, load_registry
from equallywrong.terminal.commands import COMMANDS
from equallywrong.terminal.destinations import protecting_inputs
from equallywrong.terminal.options import PLUGIN_FILES
from equallywrong.terminal.output import notices_as_notes, warn

_HELP = """Predict, simulate and diagnose the overconfidence of Bayesian model selection.

Add --plugin FILE.py, anywhere in a command, to load a plugin without installing it."""


def command_group(registry: Registry, files: Sequence[str] = ()) -> click.Group:
    group = click.Group(
        "run-experiment",
        [protecting_inputs(command, files) for command in COMMANDS],
        callback=lambda: click.get_current_context().meta.update({PLUGIN_FILES: files}),
        help=_HELP,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in registry.commands.items():
        if name in group.commands:
            warn(f"A plugin offers the command {name!r}, but the core has that name and keeps it.")
        else:
            group.add_command(protecting_inputs(command, files))
    return click.version_option(package_name="equallywrong")(group)


def _run(arguments: Sequence[str]) -> None:
    # Plugins can add commands, so they are loaded before click sees the rest.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--plugin", action="append", default=[])
    early, rest = parser.parse_known_args(arguments)
    registry = load_registry(early.plugin)
    for fault in registry.faults:
        warn(fault)
    with notices_as_notes():
        warnings.filterwarnings("ignore", message="Plugin ")  # Shown once already.
        command_group(registry, early.plugin).main(
            rest or ["--help"], "run-experiment", standalone_mode=False, obj=registry
        )


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 2 for bad input, 1 for a computation or a check that failed, and otherwise 0."""
    if arguments is None:  # Spare the garbage collector from scanning the imported modules.
        gc.freeze()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except click.ClickException as error:
        message, status = error.format_message(), 2
    except (InputError, argparse.ArgumentError) as error:
        message, status = str(error), 2
    except OSError as error:
        message, status = f"{error.filename or 'Output'}: {error.strerror}.", 2
    except ComputationError as error:
        message, status = str(error), 1
    except (click.Abort, KeyboardInterrupt):
        message, status = "Interrupted.", 130
    else:
        return 0
    warn(message, prefix="Error")
    return status
