"""Shorten paths to file names, so that a shared page or figure does not reveal folders."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PureWindowsPath

# A stored run outlives its input files, so a path is recognised by its root or its suffix.
_PATH = re.compile(r"(?s)(?:[A-Za-z]:|~|\.{1,2})?[/\\].*|.*[/\\].*\.[A-Za-z]\w*")


def path_shortener(values: Iterable[str]) -> Callable[[str], str]:
    """A function that, in any text, cuts those of `values` that are paths down to their names.

    Files of the same name keep as many of their folders as tell them apart.
    """
    parts = {
        spelling: PureWindowsPath(value).parts  # It takes either kind of slash.
        for value in values
        if _PATH.fullmatch(value) or os.path.isfile(value)  # noqa: PTH113 (Path's can raise)
        for spelling in (value, os.path.normpath(value))
    }
    endings = Counter(path[k:] for path in set(parts.values()) for k in range(len(path)))
    names = {
        spelling: "/".join(
            next((path[k:] for k in range(len(path))[::-1] if endings[path[k:]] == 1), path)
        )
        for spelling, path in parts.items()
        if len(path) > 1
    }
    if not names:
        return lambda text: text
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: names[found[0]], text)


def without_folders(name: str) -> str:
    """An experiment's name, `problem key=value ...`, with files' names in place of their paths."""
    return path_shortener(re.split(r" \w+=", name)[1:])(name)
