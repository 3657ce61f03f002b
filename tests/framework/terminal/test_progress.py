"""Slow work shows progress on a terminal, and never among the results."""

import sys
import time

import pytest

import equallywrong as ew
from equallywrong.terminal import output
from equallywrong.terminal.main import main


@pytest.fixture
def on_terminal(monkeypatch):
    def pretend(patience):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        monkeypatch.setattr(output, "_PATIENCE", patience)
        monkeypatch.setenv("TERM", "xterm")

    return pretend


@pytest.mark.parametrize(
    ("call", "words", "label"),
    [
        ("classify", "classify fair-coin", "Classifying"),
        ("forecast", "forecast fair-coin --n 10", "Forecasting"),
        ("diagnose", "diagnose tosses.csv --problem fair-coin", "Diagnosing"),
        ("report", "report out", "Reporting"),
        ("replay", "replay out 0", "Replaying"),
    ],
)
def test_slow_work_shows_a_bar(call, words, label, on_terminal, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tosses.csv").write_text("heads\n1\n1\n0\n")
    assert main(["run", "fair-coin", "--n", "10", "--replicates", "2", "--out", "out"]) == 0
    capsys.readouterr()
    work = getattr(ew, call)
    monkeypatch.setattr(ew, call, lambda *given, **more: time.sleep(0.05) or work(*given, **more))
    on_terminal(0)
    assert main(words.split()) == 0
    shown = capsys.readouterr()
    assert label in shown.err
    assert shown.out
    assert label not in shown.out


def test_quick_work_shows_none(on_terminal, capsys):
    on_terminal(60)
    assert main(["classify", "fair-coin"]) == 0
    assert capsys.readouterr().err == ""


def test_verify_advances_with_each_check():
    seen = []
    settings = {"truth": 0.5, "p1": 0.4, "p2": 0.6}
    count = len(ew.verify("fair-coin", settings=settings, progress=seen.append).outcomes)
    assert seen == [done / count for done in range(1, count + 1)]
