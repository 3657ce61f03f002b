"""The code in the manual runs as written, and the plugins that it offers install and verify.

A comment on the line before a block changes what happens to it: `<!-- file: NAME -->` writes it to
that file, and `<!-- not run: reason -->` skips it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?:^<!-- (?P<directive>file|not run): (?P<argument>[^\n]+) -->\n+)?"
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
# Packages go to a folder of their own, and nothing is fetched.
PIP = """#!/bin/sh
exec "{python}" -m pip "$@" --target "{site}" --no-deps --no-build-isolation --no-index
"""


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "work" / "examples")
    return tmp_path / "work"


@pytest.fixture
def execute(tmp_path, folder):
    """Run a program in the folder, with a `pip` that leaves this environment alone."""
    tools, site = tmp_path / "bin", tmp_path / "site"
    tools.mkdir()
    (tools / "pip").write_text(PIP.format(python=sys.executable, site=site))
    (tools / "pip").chmod(0o755)
    path = os.pathsep.join(map(str, [tools, Path(sys.executable).parent, os.environ["PATH"]]))
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(site)}

    def call(*words):
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{words[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    return call


def run_page(text, folder, execute):
    """Each Python block continues the ones just before it, as in a notebook."""
    script = []

    def flush():
        if script:
            execute(sys.executable, "-c", "\n".join(script))
            script.clear()

    for block in BLOCK.finditer(text):
        if block["directive"] == "file":
            flush()
            (file := folder / block["argument"]).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block["code"], "utf-8")
        elif block["directive"] or re.search(r"venv \.venv", block["code"]):
            continue
        elif block["language"] == "python":
            script.append(block["code"])
        elif block["language"] == "sh":
            flush()
            execute("sh", "-ec", block["code"])
    flush()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, folder, execute):
    run_page(page.read_text("utf-8"), folder, execute)


@pytest.mark.parametrize("block", ["```sh\nfalse\ntrue\n```", "```python\n1 / 0\n```"])
def test_a_failing_block_fails_unless_it_is_marked(block, folder, execute):
    run_page(f"<!-- not run: it fails -->\n{block}", folder, execute)
    with pytest.raises(AssertionError):
        run_page(block, folder, execute)


def test_a_complete_problem_takes_at_most_30_lines():
    tutorial = BLOCK.search((ROOT / "docs/plugins.md").read_text("utf-8"))["code"]
    files = ["lifetimes.py", "regressions.py", "counts_plugin/equallywrong_counts/__init__.py"]
    for source in [tutorial, *((ROOT / "examples" / file).read_text("utf-8") for file in files)]:
        assert len(source.splitlines()) <= 30


def test_plugins_install_and_pass_their_checks(execute):
    execute("run-experiment", "new-plugin", "dice")
    execute("pip", "install", "./dice", "./examples/counts_plugin")
    listed = json.loads(execute("run-experiment", "list", "--format", "json"))
    assert {"dice", "counts"} <= {problem["name"] for problem in listed["problems"]}
    execute("run-experiment", "verify", "dice", "counts")
    suites = "dice", "examples/counts_plugin"
    assert "2 passed" in execute(sys.executable, "-m", "pytest", *suites, "-k", "not standard")
