"""Problems on the mean of a normal distribution, with closed forms."""

from equallywrong import Problem, hookimpl
from equallywrong.extending import Exhibit
from equallywrong_gaussian.balance import BALANCE_SIGN, BALANCE_VARIANCE
from equallywrong_gaussian.lines import GAUSSIAN_LINES
from equallywrong_gaussian.yang_zhu import EXHIBITS


@hookimpl
def equallywrong_problems() -> list[Problem]:
    return [BALANCE_SIGN, BALANCE_VARIANCE, GAUSSIAN_LINES]


@hookimpl
def equallywrong_exhibits() -> list[Exhibit]:
    return EXHIBITS
