import json
import os
from pathlib import Path

import pytest
from attrs import frozen
from hypothesis import settings

from equallywrong.terminal.main import main

settings.register_profile("suite", derandomize=True, deadline=None, database=None, max_examples=15)
settings.load_profile("suite")


@frozen
class Outcome:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    def assert_refused(self, cause):
        assert (self.status, self.out) == (2, "")
        (line,) = self.err.splitlines()
        assert cause in line


@pytest.fixture
def cli(capsys):
    """Run a command: its words in one string, then any arguments that may hold spaces."""

    def call(words, *more):
        status = main([*words.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def outside_data():
    """The folder of public data sets that the repository does not ship."""
    if not (folder := os.environ.get("EQUALLYWRONG_TEST_DATA")):
        pytest.skip("EQUALLYWRONG_TEST_DATA is not set")
    return Path(folder)
