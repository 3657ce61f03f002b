"""The long-branch problems of Kolaczkowski and Thornton (2009). The true tree is ab|cd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import field, frozen

from equallywrong import (
    Array,
    Batch,
    Categorical,
    Comparison,
    Discrete,
    InputError,
    Model,
    Parameter,
    Prior,
    Problem,
    Setting,
    Theory,
    TrueDistribution,
)
from equallywrong_phylo.heterotachy import ANALYSES, mixtures, partitioned
from equallywrong_phylo.jukes_cantor import (
    JukesCantorTree,
    class_of,
    pattern_classes,
    site_patterns,
)
from equallywrong_phylo.small_trees import (
    QUARTETS,
    check_reach,
    parse_branch_prior,
    prior_setting,
    quartet_trees,
)

CITATION = "Kolaczkowski and Thornton (2009), PLoS ONE 4:e7891"


class _OfMixtures(Comparison):
    def require_fixed_truth(self, need: str) -> None:
        if need != "expected data":
            raise InputError(
                f"The theory gives no {need} for a mixture analysis, whose likelihoods have ridges "
                "and many peaks. Run it, or set analysis=partitioned."
            )


def _comparison(
    truth: TrueDistribution,
    models: Sequence[Model],
    *,
    resolved: bool = True,
    precision: float = 0.004,
    kind: type[Comparison] = Comparison,
    **more: Any,
) -> Comparison:
    generating = "ab|cd" if resolved else None
    more = {"sizes": (5000,)} | more
    return kind(
        truth,
        models,
        generating=generating,
        methods=("posterior", "ml"),
        precision=precision,
        **more,
    )


def _two_classes(
    first: Sequence[float],
    second: Sequence[float],
    share: float,
    analysis: str,
    prior: Prior,
    **more: Any,
) -> Comparison:
    """Sites have the `first` branch lengths with chance `share`."""
    patterns, sizes = pattern_classes(4)
    chances = np.array([site_patterns(QUARTETS[0], own).probabilities for own in (first, second)])
    chances *= [[share], [1 - share]]
    if analysis == "partitioned":
        if not 0 < share < 1:
            raise InputError(
                f"A partitioned analysis needs two classes, so share cannot be {share:g}."
            )
        points = np.c_[np.tile(patterns, (2, 1)), np.repeat([0, 1], len(patterns))].astype(
            np.uint32
        )
        return _comparison(
            Categorical(points, chances.ravel(), np.tile(sizes, 2)),
            partitioned(prior, (share, 1 - share)),
            **more,
        )
    truth = Categorical(patterns, chances.sum(axis=0), sizes)
    if analysis == "JC":
        return _comparison(truth, quartet_trees(prior), **more)
    models = mixtures(prior, int(analysis[-1]))
    return _comparison(truth, models, precision=0.08, kind=_OfMixtures, **more)


def felsenstein_zone(
    long: float, short: float, internal: float, analysis: str, branch_prior: str
) -> Comparison:
    prior = parse_branch_prior(branch_prior)
    check_reach(prior, long=long, short=short, internal=internal)
    lengths = internal, long, short, long, short
    theory = Theory("decided", "ab|cd") if internal else Theory("bad")
    return _two_classes(
        lengths,
        lengths,
        0.5,
        analysis,
        prior,
        resolved=internal > 0,
        sizes=(5000, 50_000),
        theory=theory if analysis == "JC" else Theory(),
    )


def heterotachy(
    share: float, long: float, short: float, internal: float, analysis: str, branch_prior: str
) -> Comparison:
    prior = parse_branch_prior(branch_prior)
    check_reach(prior, long=long, short=short, internal=internal)
    swapped, usual = (internal, short, long, short, long), (internal, long, short, long, short)
    return _two_classes(swapped, usual, share, analysis, prior, resolved=internal > 0)


def _f81(gc: float, length: float) -> tuple[Array, Array]:
    """Frequencies with this G+C, and the transitions of F81 at a rate of 1 for them."""
    frequencies = np.array([1 - gc, gc, gc, 1 - gc]) / 2
    kept = np.exp(-length / (1 - frequencies @ frequencies))
    return frequencies, kept * np.eye(4) + (1 - kept) * frequencies


def gc_convergence(
    rise: float, gc: float, long: float, short: float, internal: float, branch_prior: str
) -> Comparison:
    if not 0 <= gc + rise <= 1:
        raise InputError(
            f"G+C on the long branches, gc + rise, is {gc + rise:g}. It must lie in [0, 1]."
        )
    prior = parse_branch_prior(branch_prior)
    check_reach(prior, long=long, short=short, internal=internal)
    (root, middle), (_, far), (_, near) = _f81(gc, internal), _f81(gc + rise, long), _f81(gc, short)
    chances = np.einsum("u,uv,ua,ub,vc,vd->abcd", root, middle, far, near, far, near)
    patterns, sizes = pattern_classes(4)
    truth = Categorical(patterns, np.bincount(class_of(4), chances.ravel()), sizes)
    return _comparison(truth, quartet_trees(prior), resolved=internal > 0)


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


@frozen
class _Zone:
    """Trees with lengths from the prior, kept if they are in the zone.

    Taxa are named after the draw, which no method can notice: the tree is ab|cd, and its two
    longest terminal branches are a and c (Felsenstein zone) or a and b (inverse zone).
    """

    prior: Prior
    name: str
    threshold: float

    def among(self, rng: np.random.Generator, tries: int) -> Array:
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

    def chances(self, lengths: Array) -> Array:
        """(R, P): of each class of pattern."""
        patterns, sizes = pattern_classes(4)
        chances = quartet_trees(self.prior)[0].chances(patterns, lengths).T * sizes
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


@frozen(eq=False)
class _RandomQuartets(Categorical):
    """Each data set has its own tree. The probabilities, a typical tree's, only start the fits."""

    zone: _Zone = field(kw_only=True)

    def draw(self, rng: np.random.Generator, n: int, replicates: int) -> Batch:
        kept = np.empty((5, 0))
        while kept.shape[1] < replicates:
            kept = np.c_[kept, self.zone.among(rng, 4 * replicates + 200)]
        return Batch(self.points, rng.multinomial(n, self.zone.chances(kept[:, :replicates])))


def random_quartets(zone: str, threshold: float, branch_prior: str) -> Comparison:
    trees, tries = _Zone(parse_branch_prior(branch_prior), zone, threshold), 20_000
    lengths = trees.among(np.random.default_rng(0), tries)
    if lengths.shape[1] < _RAREST_ZONE * tries:
        raise InputError(f"Hardly any tree is in the zone {zone} with threshold={threshold:g}.")
    patterns, sizes = pattern_classes(4)
    typical = trees.chances(np.median(lengths, axis=1, keepdims=True))[0]
    truth = _RandomQuartets(patterns, typical, sizes, zone=trees)
    return _comparison(truth, quartet_trees(trees.prior), fixed_truth=False)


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
        for tree in quartet_trees(parse_branch_prior("uniform:10"))[:2]
    ]
    truth = site_patterns(QUARTETS[0], [float(internal), *choices[TERMINALS.index(terminals)]])
    return _comparison(truth, models, sizes=(5000, 100_000), theory=Theory("decided", "ab|cd"))


def _lengths(internal: float) -> list[Setting]:
    return [
        Setting(
            "long",
            0.75,
            "The length of the branches to a and c.",
            "[0.0001, 5]",
            typical=(0.3, 0.9),
        ),
        Setting(
            "short", 0.05, "The length of those to b and d.", "[0.0001, 5]", typical=(0.02, 0.2)
        ),
        Setting(
            "internal", internal, "The internal branch of ab|cd.", "[0, 5]", typical=(0.005, 0.05)
        ),
    ]


_PRIOR = prior_setting("branch_prior", "uniform:10", "each branch")
_ANALYSIS = Setting(
    "analysis",
    "JC",
    "The model: one class of sites, a mixture of several, or two known classes.",
    ANALYSES,
    typical=("JC",),
)

FELSENSTEIN_ZONE = Problem(
    "felsenstein-zone",
    "A quartet with two long branches that are not sisters.",
    felsenstein_zone,
    [*_lengths(0.0), _ANALYSIS, _PRIOR],
    f"{CITATION}, Figs. 1 and 6",
)
GC_CONVERGENCE = Problem(
    "gc-convergence",
    "The Felsenstein zone, where G+C also rises on both long branches.",
    gc_convergence,
    [
        Setting(
            "rise", 0.3, "How far G+C rises on the long branches.", "[-1, 1]", typical=(0, 0.5)
        ),
        Setting("gc", 0.3, "The share of G and C elsewhere.", "(0, 1)", typical=(0.2, 0.5)),
        *_lengths(0.02),
        _PRIOR,
    ],
    f"{CITATION}, Fig. 2a",
)
HETEROTACHY = Problem(
    "heterotachy",
    "The Felsenstein zone, where some sites have the long and short branches swapped.",
    heterotachy,
    [
        Setting(
            "share",
            0.02,
            "The share of swapped sites; the other class has the rest.",
            "[0, 1]",
            typical=(0, 0.5),
        ),
        *_lengths(0.02),
        _ANALYSIS,
        _PRIOR,
    ],
    f"{CITATION}, Fig. 2b",
)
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
PROBLEMS = FELSENSTEIN_ZONE, GC_CONVERGENCE, HETEROTACHY, RANDOM_QUARTETS, DISCRETE_PRIOR
