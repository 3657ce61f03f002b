"""The syntax of a MrBayes block, in which any keyword may be cut short."""

import re
from collections.abc import Iterable, Iterator

import attrs

from .nexus import QUOTED, Command, commands

RUN_COMMANDS = """about acknowledgments charstat citations comparetree disclaimer help log manual
    mcmc mcmcp plot propset quit report showbeagle showmatrix showmcmctrees showmodel showmoves
    showparams showusertrees ss ssp startvals sump sumss sumt taxastat version""".split()  # noqa: SIM905
"""These run a chain or print something, and leave the posterior as it is."""
DEFINITIONS = "charset", "partition", "taxset"
_MODEL_COMMANDS = """calibrate charset constraint ctype databreaks delete exclude execute include
    link lset outgroup pairs partition prset restore set speciespartition taxset unlink""".split()  # noqa: SIM905
_SETTING = re.compile(
    rf"(\w+)\s*=\s*({QUOTED.pattern}|(?:[^\s=():]+(?:\s*:\s*[^\s=():]+)?)?(?:\s*\([^()]*\))?)|\S+"
)


def in_full(word: str, keywords: Iterable[str]) -> str:
    """The only keyword that begins with this word; or else the word, in lower case."""
    matches = [keyword for keyword in keywords if keyword.startswith(word.lower())]
    return matches[0] if len(matches) == 1 else word.lower()


def instructions(text: str) -> Iterator[Command]:
    """A NEXUS file's commands other than data and trees, with MrBayes's named in full."""
    for command in commands(text):
        if command.block == "mrbayes" and command.name:
            name = in_full(command.name, RUN_COMMANDS + _MODEL_COMMANDS)
            yield attrs.evolve(command, name=name)
        elif command.name and command.name not in ("matrix", "tree"):
            yield command


def settings(command: Command, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each `key=value` in order, the key in full. Anything else is a key without a value."""
    for found in _SETTING.finditer(command.text):
        yield in_full(found[1] or found[0], keys), (found[2] or "").strip()


def partition_set_by(command: Command) -> str | None:
    """The name or number in `set partition = NAME`."""
    if command.name != "set":
        return None
    return dict(settings(command, ("partition", "precision"))).get("partition")
