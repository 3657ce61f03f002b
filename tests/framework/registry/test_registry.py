import sys

import pytest

DUPLICATE = """
from equallywrong import Problem, hookimpl

@hookimpl
def equallywrong_problems():
    return [Problem("fair-coin", "An impostor.", print)]
"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import a_module_that_is_absent", "a_module_that_is_absent"),
        ("raise SystemExit(3)", "SystemExit"),
        (DUPLICATE, "fair-coin"),
        (DUPLICATE.replace("_problems", "_problem"), "equallywrong_problem"),
    ],
    ids=["import", "exit", "duplicate", "misspelt hook"],
)
def test_a_faulty_plugin_is_reported_and_the_others_work(cli, tmp_path, monkeypatch, source, cause):
    (info := tmp_path / "another-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: another\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[equallywrong]\nanother = another_plugin\n")
    (tmp_path / "another_plugin.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    result = cli("classify fair-coin --format json")
    sys.modules.pop("another_plugin", None)
    assert result.json()["behavior"] == "ugly"
    (warning,) = result.err.splitlines()
    assert "'another'" in warning
    assert cause in warning
