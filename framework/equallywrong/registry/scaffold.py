"""Write a new plugin's package."""

import os
import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from equallywrong.core.errors import InputError
from equallywrong.io.writing import write_folder


def new_plugin(name: str, parent: str | Path = ".") -> Path:
    """Write an installable plugin, with a working problem and its tests, into a new folder.

    Parameters
    ----------
    name : str
        The name of the folder and of the problem: lower-case words and hyphens.
    parent : str or Path
        Where to make the folder.

    Returns
    -------
    Path
        The folder, ready for `pip install -e`.

    Examples
    --------
    >>> import equallywrong as ew
    >>> folder = ew.new_plugin("my-dice")
    >>> (folder / "pyproject.toml").is_file()
    True
    """
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 60:
        raise InputError(
            f"A plugin's name is lower-case words and hyphens, like my-dice: not {name!r}."
        )
    folder, package = Path(parent, name), "equallywrong_" + name.replace("-", "_")
    if find_spec(package) is not None:
        raise InputError(f"The package {package} is installed already. Choose another name.")
    if os.path.lexists(folder):
        raise InputError(f"{folder} exists already, and is left as it is.")
    contents = {}
    for template, path in {
        "pyproject": "pyproject.toml",
        "readme": "README.md",
        "module": f"{package}/__init__.py",
        "test": f"tests/test_{package}.py",
    }.items():
        text = (files("equallywrong.registry") / "template" / f"{template}.txt").read_text("utf-8")
        contents[path] = Template(text).substitute(name=name, package=package)
    write_folder(folder, contents)
    return folder
