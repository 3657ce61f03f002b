"""Clade posteriors from MrBayes's samples and from our JSON, and how far apart they are."""

import re
import resource
import subprocess
from collections import Counter
from functools import cache

import numpy as np
from tree_peers import MRBAYES_MODELS, sequences

from equallywrong_phylo.topology import split_of

_BEAGLE = "usebeagle=yes beagleprecision=single beaglesse=yes beaglescaling=dynamic"


def run_mrbayes(folder, alignment, model, seconds, commands="", chains=4):
    """Two runs for so many CPU seconds. Returns each one's sampled trees, as lists of splits."""
    taxa, sites = alignment.states.shape
    rows = "\n".join(f"t{j} {row}" for j, row in enumerate(sequences(alignment)))
    (folder / "run.nex").write_text(
        f"#NEXUS\nbegin data;\ndimensions ntax={taxa} nchar={sites};\n"
        f"format datatype=dna gap=-;\nmatrix\n{rows}\n;\nend;\nbegin mrbayes;\n"
        f"set autoclose=yes nowarn=yes seed=1 swapseed=1 {_BEAGLE};\n"
        f"{commands}\n{MRBAYES_MODELS[model]}\n"
        f"mcmc ngen=1000000000 nruns=2 nchains={chains} samplefreq=100 printfreq=100000 "
        "mcmcdiagn=no checkpoint=no;\nend;\n"
    )
    subprocess.run(
        ["mb", "run.nex"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)),
        check=False,
    )
    texts = (re.sub(r":[^,)]+", "", path.read_text()) for path in sorted(folder.glob("*.t")))
    return [[_splits(tree, taxa) for tree in re.findall(r"\(.*;", text)] for text in texts]


@cache
def _splits(tree, taxa):
    stack, found = [0], []
    for token in re.findall(r"[()]|\d+", tree):
        if token == "(":
            stack.append(0)
        elif token == ")":
            found.append(stack.pop())
            stack[-1] |= found[-1]
        else:
            stack[-1] |= 1 << int(token) - 1
    return [split_of(clade, taxa) for clade in found[:-1]]


def frequencies(runs, start, stop):
    """In this part of each run."""
    trees = [tree for run in runs for tree in run[int(start * len(run)) : int(stop * len(run))]]
    counts = Counter(split for tree in trees for split in tree)
    return {split: count / len(trees) for split, count in counts.items()}


def by_split(clades, names, key="posterior"):
    masks = (sum(1 << names.index(name) for name in one["clade"]) for one in clades)
    return {split_of(mask, len(names)): one[key] for mask, one in zip(masks, clades, strict=True)}


def differences(first, second):
    """By split, for those that have 0.1 or more in either."""
    splits = [s for s in {*first, *second} if max(first.get(s, 0), second.get(s, 0)) >= 0.1]
    return {split: first.get(split, 0) - second.get(split, 0) for split in splits}


def mean_square(first, second):
    return float(np.mean(np.square(list(differences(first, second).values()))))
