"""Bayesian simulation: each data set has its own quartet, drawn from the prior."""

import numpy as np
from attrs import field, frozen

from equallywrong import Array, Batch, Categorical, Comparison, InputError, Prior, Problem, Setting
from equallywrong_phylo.branch_priors import parse_independent_prior, prior_setting
from equallywrong_phylo.likelihood.quartets.jukes_cantor import pattern_classes
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees

from .attraction import CITATION, beside_ml

ZONES = (
    "all",
    "felsenstein",
    "strong-felsenstein",
    "weak-felsenstein",
    "inverse",
    "strong-inverse",
    "weak-inverse",
)


_RAREST_ZONE = 0.002
"""Below this prior probability, rejection sampling of a zone is too slow."""


@frozen
class _Zone:
    """Trees with lengths from the prior, kept if they are in the zone.

    Taxa are named after the draw, which no method can notice: the tree is ab|cd, and its two
    longest terminal branches are a and c (Felsenstein zone) or a and b (inverse zone).
    """

    prior: Prior
    name: str
    threshold: float

    def among(self, rng: "np.random.Generator", tries: int) -> Array:
        """The lengths (5, kept) of those that are in the zone."""
        t = self.prior.quantile(rng.random((5, tries)))
        short, third, second, longest = np.sort(t[1:], axis=0)
        sisters = rng.random(tries) < 1 / 3
        b, d = np.where(rng.random(tries) < 0.5, [short, third], [third, short])
        t[1:] = np.where(sisters, [longest, second, b, d], [longest, b, second, d])
        wanted = {
            "felsenstein": ~sisters,
            "inverse": sisters,
            "strong": second - third > self.threshold,
            "weak": second - third <= self.threshold,
            "all": np.ones(tries, dtype=bool),
        }
        return np.asarray(t[:, np.all([wanted[word] for word in self.name.split("-")], axis=0)])

    def pattern_probabilities(self, lengths: Array) -> Array:
        """(R, P): of each class of pattern."""
        patterns, sizes = pattern_classes(4)
        probabilities = (
            quartet_trees(self.prior)[0].pattern_probabilities(patterns, lengths).T * sizes
        )
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


@frozen(eq=False)
class _RandomQuartets(Categorical):
    """Each data set has its own tree. The probabilities, a typical tree's, only start the fits."""

    zone: _Zone = field(kw_only=True)

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        kept = np.empty((5, 0))
        while kept.shape[1] < replicates:
            kept = np.c_[kept, self.zone.among(rng, 4 * replicates + 200)]
        return Batch(
            self.points, rng.multinomial(n, self.zone.pattern_probabilities(kept[:, :replicates]))
        )


def random_quartets(zone: str, threshold: float, branch_prior: str) -> Comparison:
    trees, tries = _Zone(parse_independent_prior(branch_prior), zone, threshold), 20_000
    lengths = trees.among(np.random.default_rng(0), tries)
    if lengths.shape[1] < _RAREST_ZONE * tries:
        raise InputError(f"Hardly any tree is in the zone {zone} with threshold={threshold:g}.")
    patterns, sizes = pattern_classes(4)
    typical = trees.pattern_probabilities(np.median(lengths, axis=1, keepdims=True))[0]
    truth = _RandomQuartets(patterns, typical, sizes, zone=trees)
    return beside_ml(truth, quartet_trees(trees.prior), fixed_truth=False)


RANDOM_QUARTETS = Problem(
    "random-quartets",
    "Bayesian simulation: each data set has its own tree, drawn from the prior.",
    random_quartets,
    [
        Setting(
            "zone",
            "all",
            "Felsenstein: the two longest terminals are not sisters. Inverse: they are.",
            ZONES,
        ),
        Setting(
            "threshold",
            0.3,
            "In a strong zone, the second longest exceeds the third by more.",
            "[0, inf)",
            typical=(0.1, 0.4),
        ),
        prior_setting("branch_prior", "uniform:1", "each branch, in the truth and in the analysis"),
    ],
    f"{CITATION}, Fig. 4",
)
