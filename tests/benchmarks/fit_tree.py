"""Maximum likelihood alone, to set beside IQ-TREE: `python fit_tree.py ALIGNMENT TREES MODEL`."""

import sys

from equallywrong import Exponential
from equallywrong.extending import single_threaded
from equallywrong_phylo import read_alignment, read_trees
from equallywrong_phylo.inference.fitting import fit_trees
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.tree_model import tree_model


@single_threaded()
def maxima_of(path, candidates, model=None):
    alignment = read_alignment(path)
    data, given = site_data(alignment, model), read_trees(candidates, alignment.names)
    trees = [tree_model("", tree.topology, data.sites, Exponential(0.1)) for tree in given]
    points, [counts] = data.batch.points, data.batch.weights
    pairs = zip(trees, fit_trees(trees, data.batch), strict=True)
    return [tree.log_density(points, theta[:, None]) @ counts for tree, theta in pairs]


if __name__ == "__main__":
    print(*maxima_of(*sys.argv[1:]))
