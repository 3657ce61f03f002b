"""Small alignments, for tests of the posterior over all trees."""

import re

import numpy as np

from equallywrong import Batch, Exponential
from equallywrong_phylo import Alignment, read_trees
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.substitution.matrices import STATES
from equallywrong_phylo.substitution.model_names import parse_model
from equallywrong_phylo.substitution.site_model import SiteModel


def names(taxa):
    return tuple(f"t{j}" for j in range(taxa))


def alignment_of(*rows, alphabet="nucleotide"):
    letters = STATES[alphabet]
    masks = {letter: 1 << j for j, letter in enumerate(letters)} | {"-": 2 ** len(letters) - 1}
    states = np.array([[masks[letter] for letter in row] for row in rows], np.uint32)
    return Alignment(names(len(rows)), states, alphabet)


def simulated(shape, sites, seed=0, length=0.05):
    """Under JC, on a Newick tree of t0, t1 and so on. Branches without a length have this one."""
    rng, taxa = np.random.default_rng(seed), names(shape.count(",") + 1)
    [tree] = read_trees(re.sub(r"(t\d+|\))(?=[,)])", rf"\1:{length}", shape), taxa)
    topology = tree.topology
    rows = {topology.centre: rng.integers(4, size=sites)}
    for node, children in reversed(topology.traversal(topology.centre)):
        for child, edge in children:
            chance = -np.expm1(-4 / 3 * tree.lengths[topology.edges[edge]])
            redrawn = rng.random(sites) < chance
            rows[child] = np.where(redrawn, rng.integers(4, size=sites), rows[node])
    states = 1 << np.array([rows[taxon] for taxon in range(len(taxa))])
    return Alignment(taxa, states.astype(np.uint32), "nucleotide")


def write_fasta(path, alignment):
    """Of nucleotides, with no ambiguity but gaps."""
    rows = np.array(list(" AC G   T      -"))[alignment.states]
    pairs = zip(alignment.names, rows, strict=True)
    path.write_text("".join(f">{name}\n{''.join(row)}\n" for name, row in pairs))
    return path


def by_clade(audit):
    """The branches, under names such as "t0,t1"."""
    return {",".join(branch.clade): branch for branch in audit.branches}


def evolved(text, model, sites, rng):
    """On a resolved Newick tree with lengths, at the model's starting parameters."""
    [given] = read_trees(text)
    topology, part = given.topology, parse_model(model, None)
    tree = tree_model("", topology, SiteModel((part,)), Exponential(1))
    theta = np.r_[[given.lengths[split] for split in topology.edges], tree.sites.start]
    like = Batch(np.ones((1, len(topology.taxa)), np.uint32), np.array([sites]))
    states = tree.simulate(rng, theta[:, None], like).points[0].T
    return Alignment(topology.taxa, states, part.alphabet)
