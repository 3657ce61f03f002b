import pytest

import equallywrong as ew
from equallywrong.extending import Chart, Finding, Panel


def test_mistakes_in_an_exhibit_are_named():
    with pytest.raises(ew.InputError, match="as text"):
        Finding("half", 0.5, 0.5)
    with pytest.raises(ew.InputError, match="Did you mean 'bars'"):
        Chart("", "", "", [1], {"a": [1]}, "bar")
    with pytest.raises(ew.InputError, match="one n and one method"):
        Panel("two", ew.run(ew.experiment("fair-coin"), n=[10, 20], replicates=5))
