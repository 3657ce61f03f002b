"""Coin-tossing problems, with exact binomial answers."""

from equallywrong import Problem, hookimpl
from equallywrong.extending import Exhibit
from equallywrong_coin.problems import COIN_INTERVALS, FAIR_COIN
from equallywrong_coin.yang_zhu import EXHIBITS


@hookimpl
def equallywrong_problems() -> list[Problem]:
    return [FAIR_COIN, COIN_INTERVALS]


@hookimpl
def equallywrong_exhibits() -> list[Exhibit]:
    return EXHIBITS
