import math

import pytest

import equallywrong as ew
from equallywrong.extending import Chart, Finding, Panel
from equallywrong.reports.reproduction import describe_reproductions
from equallywrong.reproduction.exhibits import Reproduction


def test_mistakes_in_an_exhibit_are_named():
    with pytest.raises(ew.InputError, match="as text"):
        Finding("half", 0.5, 0.5)
    with pytest.raises(ew.InputError, match="Did you mean 'bars'"):
        Chart("", "", "", [1], {"a": [1]}, "bar")
    with pytest.raises(ew.InputError, match="one n and one method"):
        Panel("two", ew.run(ew.experiment("fair-coin"), n=[10, 20], replicates=5))


@pytest.mark.parametrize(
    ("finding", "status"),
    [
        (Finding("", 0.5, None), "unchecked"),
        (Finding("", math.nan, None), "missed"),
        (Finding("", math.nan, "0.5", argued=True), "missed"),
        (Finding("", 0.9, "0.50", error=math.inf), "missed"),
        (Finding("", "no", "yes", argued=True), "missed"),
        (Finding("", "no", "yes", right="yes", argued=True), "missed"),
        (Finding("", "yes", "yes", right="no", argued=True), "missed"),
        (Finding("", "no", "yes", right="no", argued=True), "refuted"),
        (Finding("", "yes", "yes", right="yes", argued=True), "agrees"),
    ],
)
def test_only_an_expected_outcome_agrees_or_refutes(finding, status):
    report = describe_reproductions(Reproduction("paper", "fig", "", (finding,), ()))
    assert report.records[0]["status"] == status
    assert sum(report.data["totals"].values()) == (status != "unchecked")
