"""The star-tree problems."""

import math

from equallywrong import Comparison, Problem, Setting, Theory
from equallywrong_phylo.branch_priors import (
    PROBLEM_BRANCH_PRIOR,
    parse_independent_prior,
    prior_setting,
)
from equallywrong_phylo.likelihood.quartets.jukes_cantor import site_patterns
from equallywrong_phylo.likelihood.quartets.small_trees import clock_trees, quartet_trees

CITATION = "Yang and Zhu (2018), PNAS 115:1854-1859"


def star_3(t: float, alpha: float, internal_prior: str, age_prior: str) -> Comparison:
    age = parse_independent_prior(age_prior, t=t)
    trees = clock_trees(parse_independent_prior(internal_prior), age)
    truth = site_patterns(trees[0].shape, [0, t], alpha)
    return Comparison(truth, trees, sizes=(10**3, 10**5), theory=Theory("bad"))


def star_4(t: float, internal: float, alpha: float, branch_prior: str) -> Comparison:
    prior = parse_independent_prior(branch_prior, t=t, internal=internal)
    trees = quartet_trees(prior)
    generating = trees[0].name if internal else None
    return Comparison(
        site_patterns(trees[0].shape, [internal, t, t, t, t], alpha),
        trees,
        sizes=(10**3, 10**4, 10**5),
        generating=generating,
        theory=Theory(
            "decided" if internal else "bad" if math.isinf(alpha) else "ugly", generating
        ),
    )


def _length(doc: str) -> Setting:
    return Setting("t", 0.2, doc, "[0.0001, 3]", typical=(0.05, 0.6))


def _shape(default: float) -> Setting:
    doc = "The shape of the truth's gamma rates across sites; inf is plain JC."
    return Setting("alpha", default, doc, "[0.01, inf]", typical=(0.3, 5))


STAR_3 = Problem(
    "star-3",
    "Three rooted trees under JC and a clock, when the truth is a star.",
    star_3,
    [
        _length("The age of the star, in changes a site."),
        _shape(math.inf),
        prior_setting("internal_prior", "exponential:0.1", "the internal branch t0"),
        prior_setting("age_prior", "exponential:0.2", "the younger node's age t1"),
    ],
    f"{CITATION}, cases A and B",
)
STAR_4 = Problem(
    "star-4",
    "Three unrooted quartets under JC, when the truth is a star or nearly, with gamma rates.",
    star_4,
    [
        _length("The length of each terminal branch, in changes a site."),
        Setting(
            "internal", 0.0, "The true internal branch of ab|cd.", "[0, 3]", typical=(0.001, 0.05)
        ),
        _shape(1.0),
        prior_setting("branch_prior", PROBLEM_BRANCH_PRIOR, "each branch"),
    ],
    f"{CITATION}, case C and Tables 1 and 2",
)
