"""The three rival trees for four taxa, and the three for three taxa under a clock."""

from collections.abc import Sequence

import numpy as np

from equallywrong import Parameter, Prior

from .jukes_cantor import JukesCantorTree, Shape

_FREE = tuple(map(tuple, np.eye(5).tolist()))
QUARTETS = tuple(
    Shape((0, sister), tuple(sorted({1, 2, 3} - {sister})), _FREE) for sister in (1, 2, 3)
)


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
