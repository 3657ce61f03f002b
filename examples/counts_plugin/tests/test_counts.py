import pytest
from equallywrong_counts import PROBLEM

from equallywrong import classify, find_tie
from equallywrong.testing import checks


@pytest.mark.parametrize("check", checks(PROBLEM), ids=str)
def test_the_standard_checks(check):
    check()


def test_the_tie_is_ugly():
    tie = find_tie(PROBLEM, "shape", between=(1, 20))
    assert classify(PROBLEM.build(shape=tie.value)).behavior == "ugly"
