"""Every docstring's examples run, and every public function is documented in NumPy style."""

import doctest
import importlib
import inspect
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GENERATE = runpy.run_path(str(ROOT / "docs" / "generate.py"))
FUNCTIONS = {
    f"{module.__name__}.{name}": thing
    for module in GENERATE["PUBLIC_MODULES"]
    for name in module.__all__
    if inspect.isfunction(thing := getattr(module, name))
    and thing.__module__.startswith("equallywrong")
}


def doctests():
    """Each starts with no names, so that it works when it is pasted."""
    for folder in ROOT / "framework", ROOT / "plugins":
        for file in sorted(folder.rglob("*.py")):
            if ">>>" in file.read_text("utf-8"):
                name = ".".join(file.relative_to(folder).with_suffix("").parts)
                module = importlib.import_module(name.removesuffix(".__init__"))
                found = doctest.DocTestFinder().find(module, globs={})
                yield from (test for test in found if test.examples)


@pytest.mark.parametrize("test", list(doctests()), ids=lambda test: test.name)
def test_an_example_runs(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    report = []
    assert not runner.run(test, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_has_its_sections(name):
    function = FUNCTIONS[name]
    sections, signature = (
        GENERATE["sections"](inspect.getdoc(function) or ""),
        inspect.signature(function),
    )
    terms = re.findall(r"^(\S.*?)(?: : .*)?$", sections.get("Parameters", ""), flags=re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(terms))) == set(signature.parameters)
    if signature.return_annotation not in (None, "None"):
        assert sections.get("Returns") or sections.get("Yields")
    assert f"{function.__name__}(" in sections.get("Examples", "")
