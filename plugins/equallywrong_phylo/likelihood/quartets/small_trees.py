"""The three rival trees for four taxa, and the three for three taxa under a clock."""

from collections.abc import Sequence

import numpy as np

from equallywrong import Exponential, InputError, Parameter, Prior, Setting, Uniform
from equallywrong.extending import unknown
from equallywrong_phylo.likelihood.quartets.jukes_cantor import JukesCantorTree, Shape

DEFAULT_BRANCH_PRIOR = "exponential:0.1"

_FREE = tuple(map(tuple, np.eye(5).tolist()))
QUARTETS = tuple(
    Shape((0, sister), tuple(sorted({1, 2, 3} - {sister})), _FREE) for sister in (1, 2, 3)
)


def parse_branch_prior(text: str) -> Prior:
    """The prior that `exponential:MEAN` or `uniform:UPPER` names."""
    kind, _, number = text.partition(":")
    kind = kind.strip().lower()
    if kind not in ("exponential", "uniform"):
        raise unknown("branch prior", text, ["exponential:MEAN", "uniform:UPPER"])
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not 1e-6 <= value <= 1000:
        raise InputError(f"The branch prior {text!r} needs a number from 1e-6 to 1000 after ':'.")
    return Exponential(value) if kind == "exponential" else Uniform(0, value)


def check_reach(prior: Prior, **lengths: float) -> None:
    for name, length in lengths.items():
        if length > prior.high:
            raise InputError(f"{name}={length:g} is longer than its prior allows, {prior.high:g}.")


def prior_setting(name: str, default: str, subject: str) -> Setting:
    doc = f"The prior on {subject}: exponential:MEAN or uniform:UPPER."
    return Setting(name, default, doc, typical=("exponential:0.1", "exponential:1", "uniform:2"))


def quartet_trees(prior: Prior, taxa: Sequence[str] = "abcd") -> list[JukesCantorTree]:
    """`ab|cd`, `ac|bd` and `ad|bc`, each with an internal branch t0 and four terminal ones."""
    parameters = tuple(Parameter(name, prior) for name in ["t0", *(f"t_{x}" for x in taxa)])
    comma = "" if taxa == "abcd" else ","
    return [
        JukesCantorTree(
            "|".join(comma.join(taxa[i] for i in side) for side in (shape.left, shape.right)),
            shape,
            parameters,
        )
        for shape in QUARTETS
    ]


def clock_trees(internal: Prior, age: Prior) -> list[JukesCantorTree]:
    """`ab|c`, `ac|b` and `bc|a`, each with an internal branch t0 and its younger node's age t1."""
    trees = []
    for outgroup in (2, 1, 0):
        sisters = tuple(sorted({0, 1, 2} - {outgroup}))
        # Unrooted, the path from the sisters' node up to the root and down again adds 2 t0.
        shape = Shape(sisters, (outgroup,), ((2, 0), (0, 1), (0, 1), (0, 1)))
        name = "".join("abc"[i] for i in sisters) + "|" + "abc"[outgroup]
        trees.append(
            JukesCantorTree(name, shape, (Parameter("t0", internal), Parameter("t1", age)))
        )
    return trees
