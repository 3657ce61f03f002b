"""Two topologies whose prior is a few sets of branch lengths, one of them true."""

import numpy as np
from attrs import frozen

from equallywrong import Array, Comparison, Discrete, Parameter, Problem, Setting, Theory
from equallywrong_phylo.branch_priors import parse_independent_prior
from equallywrong_phylo.likelihood.quartets.jukes_cantor import JukesCantorTree, site_patterns
from equallywrong_phylo.likelihood.quartets.small_trees import QUARTETS, quartet_trees

from .attraction import CITATION, beside_ml

TERMINALS = "LSLS", "SLSL", "LLSS", "SSLL"


@frozen
class _FewTrees:
    """One topology, whose terminal lengths are one of `TERMINALS`."""

    tree: JukesCantorTree
    terminals: tuple[tuple[float, ...], ...]
    parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return self.tree.name

    def log_density(self, x: Array, theta: Array) -> Array:
        lengths = np.moveaxis(np.array(self.terminals)[theta[1].astype(int)], -1, 0)
        return self.tree.log_density(x, np.concatenate([theta[:1], lengths]))


def discrete_prior(terminals: str, internal: str, long: float, short: float) -> Comparison:
    choices = tuple(
        tuple(long if letter == "L" else short for letter in word) for word in TERMINALS
    )
    parameters = Parameter("t0", Discrete([0.1, 0.001])), Parameter("terminals", Discrete(range(4)))
    models = [
        _FewTrees(tree, choices, parameters)
        for tree in quartet_trees(parse_independent_prior("uniform:10"))[:2]
    ]
    truth = site_patterns(QUARTETS[0], [float(internal), *choices[TERMINALS.index(terminals)]])
    return beside_ml(truth, models, sizes=(5000, 100_000), theory=Theory("decided", "ab|cd"))


DISCRETE_PRIOR = Problem(
    "discrete-prior",
    "Two topologies with eight sets of branch lengths each, one of which is true.",
    discrete_prior,
    [
        Setting(
            "terminals",
            "LSLS",
            "Which of a, b, c and d are truly long, and which short.",
            TERMINALS,
        ),
        Setting("internal", "0.001", "The true internal branch.", ("0.001", "0.1")),
        Setting("long", 0.75, "A long branch's length.", "[0.0001, 5]", typical=(0.3, 0.9)),
        Setting("short", 0.01, "A short branch's length.", "[0.0001, 5]", typical=(0.005, 0.1)),
    ],
    f"{CITATION}, Fig. 5",
)
