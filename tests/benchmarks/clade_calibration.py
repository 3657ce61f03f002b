"""Are clade posteriors calibrated under the prior, and does `stable` hold its level at ties?"""

import numpy as np
from measure import Figure, benchmark

import equallywrong as ew
from equallywrong_phylo import Alignment, audit_tree
from equallywrong_phylo.branch_priors import GammaDirichlet
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.simulation import evolve_sites
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.sampling.posterior import sample_trees
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.substitution.model_names import parse_model
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import read_trees
from equallywrong_phylo.variants import resolved

BINS = 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.001


def uniform_topology(rng, taxa):
    topology = Topology(("t0", "t1", "t2"), ())
    for count in range(3, taxa):
        edge, new = topology.edges[rng.integers(2 * count - 3)], 1 << count
        grown = [s | new if s & edge == edge else s for s in topology.edges]
        topology = Topology.of((*topology.taxa, f"t{count}"), [*grown, edge])
    return topology


def simulated(rng, topology, lengths, model, sites, values=None):
    """By default the substitution parameters are drawn from their priors."""
    tree = tree_model("", topology, SiteModel((parse_model(model, None),)), ew.Exponential(1))
    if values is None:
        values = [one.prior.quantile(rng.random()) for one in tree.sites.parameters]
    matrices = tree.transition_matrices(np.r_[lengths, values][:, None], 0)
    return evolve_sites(tree.traversal, matrices, len(topology.taxa), sites, rng).T


@benchmark
def clade_calibration(count=500):
    rng, sums = np.random.default_rng(15), np.zeros((count, 3, len(BINS) - 1))
    for row in sums:
        topology, model = uniform_topology(rng, rng.integers(8, 13)), rng.choice(["JC", "HKY+G4"])
        lengths = rng.exponential(10) * rng.dirichlet(np.ones(len(topology.edges)))
        states = simulated(rng, topology, lengths, model, rng.choice([30, 100, 300]))
        target = Target(
            site_data(Alignment(topology.taxa, states, "nucleotide"), model), GammaDirichlet()
        )
        sample = sample_trees(target, None, 0.05, rng, map, lambda _: None)
        posteriors = sample.estimates.at(np.array(list(sample.splits.values())))[:, 0]
        true = [split in topology.splits for split in sample.splits]
        row[:] = [
            np.histogram(posteriors, BINS, weights=1.0 * np.array(w))[0]
            for w in (posteriors**0, posteriors, true)
        ]
    # Clades of one alignment are not independent, so the errors are between alignments.
    (clades, expected, found), excess = sums.sum(axis=0), sums[:, 2] - sums[:, 1]
    errors = np.maximum(
        excess.std(axis=0) * count**0.5, np.sqrt(expected * (1 - expected / clades))
    )
    z = (found - expected) / errors
    shares = ", ".join(
        f"{e:.3f}: {f:.3f}" for e, f in zip(expected / clades, found / clades, strict=True)
    )
    yield Figure(
        f"{count} alignments of 8 to 12 taxa from the prior",
        f"the worst of seven bins is off by {abs(z).max():.1f} standard errors",
        "3",
        abs(z).max() <= 3,
        f"mean posterior: share true, {shares}",
    )


TIES = {
    "Two polytomies": ["((a:.1,b:.1,c:.1,d:.1):.1,(e:.2,f:.2,g:.2):.1,(h:.1,i:.1):.1);"],
    "A rogue taxon with two places": [
        "((((a:.1,rogue:.2):.05,b:.1):.05,c:.1):.05,(d:.1,e:.1):.05,((f:.15,g:.1):.05,h:.1):.05);",
        "(((a:.15,b:.1):.05,c:.1):.05,(d:.1,e:.1):.05,(((f:.1,rogue:.2):.05,g:.1):.05,h:.1):.05);",
    ],
}
"""The trees that sites come from. By symmetry, no clade that they do not all have is the best."""
TRUTH = "GTR+G4", [0.08, 0.06, 0.1, 0.08, 0.5, 0.35, 0.25, 0.3, 0.5]


def alignment_on(rng, texts, sites):
    """With each site from one of the trees at random, and the splits that they all have."""
    taxa = read_trees(texts[0])[0].topology.taxa
    trees, blocks = [read_trees(text, taxa)[0] for text in texts], []
    for tree, count in zip(
        trees, rng.multinomial(sites, np.ones(len(trees)) / len(trees)), strict=True
    ):
        whole = resolved(tree.topology)
        lengths = [tree.lengths.get(split, 0) for split in whole.edges]
        blocks.append(simulated(rng, whole, lengths, TRUTH[0], count, TRUTH[1]))
    states = rng.permutation(np.hstack(blocks), axis=1)
    return Alignment(taxa, states, "nucleotide"), set.intersection(
        *({*t.topology.splits} for t in trees)
    )


@benchmark
def clade_ties(count=100):
    rng = np.random.default_rng(16)
    for job, texts in TIES.items():
        stable, confident, power = [], [], []
        for _ in range(count):
            alignment, true = alignment_on(rng, texts, 3000)
            branches = audit_tree(
                alignment, model="JC", precision=0.05, jobs=1, challenge=False
            ).branches
            false = [branch for branch in branches if branch.split not in true]
            stable.append(any(branch.verdict == "stable" for branch in false))
            confident.append(any(branch.posterior > 0.95 for branch in false))
            power += [branch.verdict == "stable" for branch in branches if branch.split in true]
        yield Figure(
            f"{job}, GTR+G4 analysed as JC, {count} alignments",
            f"some false clade is stable in {np.mean(stable):.0%}",
            "5% for each tie",
            np.mean(stable) <= 0.05 * (3 - len(texts)),
            f"above 0.95 in {np.mean(confident):.0%}; {np.mean(power):.0%} of true clades stable",
        )
