"""Start-up, and what ten times as much of each thing costs."""

import tempfile
from pathlib import Path

import numpy as np
from measure import ROOT, Figure, benchmark, call, command

import equallywrong as ew
import equallywrong_phylo as phylo
from equallywrong_phylo.tree_files import newick

APES = ROOT / "examples/data/apes.fasta"


@benchmark
def start_up():
    for line in ("--help", "list"):
        yield command(line).figure(f"`{line}`", 0.3)
    problems = [name for name, p in ew.load_registry().problems.items() if p.build().fixed_truth]
    slowest = max(problems, key=lambda name: command(f"classify {name}").seconds)
    seconds, _ = call(ew.classify, ew.experiment(slowest))
    yield command(f"classify {slowest}").figure(
        f"`classify {slowest}`, the slowest ({seconds:.2f} s in Python)", 1
    )
    taxa = ["Human", "Chimpanzee", "Gorilla", "Orangutan"]
    seconds, _ = call(phylo.compare_trees, APES, taxa=taxa, model="JC")
    timing = command(f"trees --model JC --taxa {','.join(taxa)}", APES)
    yield timing.figure(f"`trees --model JC`, a quartet ({seconds:.2f} s in Python)", 1)


def alignment(folder, taxa, sites):
    """Files of a random tree, a neighbour of it, and sequences evolved on the first."""
    rng = np.random.default_rng(taxa)
    rates = rng.gamma(0.7, 1 / 0.7, sites)

    def grow(names, states):
        changed = rng.random(sites) < -np.expm1(-rng.uniform(0.01, 0.12) * rates)
        states = np.where(changed, rng.integers(4, size=sites), states)
        if len(names) == 1:
            return names[0], f">{names[0]}\n{''.join(np.array(list('ACGT'))[states])}\n"
        cut = rng.integers(1, len(names))
        (left, first), (right, second) = grow(names[:cut], states), grow(names[cut:], states)
        return f"({left},{right})", first + second

    tree, fasta = grow([f"t{i}_" for i in range(taxa)], rng.integers(4, size=sites))
    path, trees = folder / f"{taxa}-{sites}.fasta", folder / f"{taxa}.nwk"
    path.write_text(fasta)
    given = phylo.read_trees(tree + ";")[0].topology
    trees.write_text("".join(newick(tree) + "\n" for tree in (given, given.rearrangements(0)[0])))
    return path, trees


def table(folder, rows, models):
    path = folder / f"{rows}-{models}.npy"
    np.save(path, -np.random.default_rng(0).gamma(2, size=(rows, models)))
    return path


def tenfold(job, small, large, need):
    """`need` is how many times the work the larger job cannot avoid."""
    ratio = large.seconds / small.seconds
    return Figure(
        job,
        f"{small.seconds:.2f} s → {large.seconds:.2f} s, {ratio:.1f} ×",
        f"{need} ×, plus a quarter for noise in timing",
        ratio <= 1.25 * need,
        f"memory from {small.memory:.0f} MB",
        large.memory,
    )


@benchmark
def ten_times():
    def pair(template, small, large):
        return (command(template.format(size)) for size in (small, large))

    yield tenfold(
        "`run star-4`, n 10⁵ → 10⁶", *pair("run star-4 --replicates 5e4 --n {}", 1e5, 1e6), 1
    )
    yield tenfold(
        "`run star-4`, replicates 5×10⁴ → 5×10⁵",
        *pair("run star-4 --n 1e4 --replicates {}", 5e4, 5e5),
        10,
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, longer, wider = (
            command("diagnose", table(folder, *shape))
            for shape in ((20_000, 10), (200_000, 10), (20_000, 100))
        )
        yield tenfold("`diagnose`, observations 2×10⁴ → 2×10⁵", small, longer, 10)
        yield tenfold("`diagnose`, models 10 → 100", small, wider, 10)
        files = [alignment(folder, *shape) for shape in ((10, 3000), (10, 30_000), (100, 3000))]
        small, longer, wider = (
            command("trees", path, "--candidates", trees) for path, trees in files
        )
        yield tenfold("`trees --candidates`, sites 3,000 → 30,000", small, longer, 10)
        # Ten times the branches, on several times the distinct patterns.
        yield tenfold("`trees --candidates`, taxa 10 → 100", small, wider, 30)
