"""The level and power of `stable` on groups, series and genes."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from attrs import evolve
from measure import Figure, benchmark, call, command
from trees import data

import equallywrong as ew
from equallywrong_phylo import audit_tree, compare_trees, read_alignment
from equallywrong_phylo.genes import find_genes
from verdict_data import quartet_genes, series, subjects, verdict_of

TABLES, TREES = 2000, 400
KINDS = [("equal", "normal"), ("two", "normal"), ("spread", "heavy-tailed"), ("spread", "skewed")]
SPREADS = 0.15, 1
"""Of the groups' effects, in the noise's. They multiply a sum's variance by about 2, and 60."""


def share(outcomes):
    return float(np.mean(list(outcomes)))


def at_most(job, rates, limit, accuracy=""):
    result = " to ".join(dict.fromkeys(f"{100 * rate:.1f}%" for rate in (min(rates), max(rates))))
    return Figure(job, result, f"{100 * limit:.0f}%", max(rates) <= limit, accuracy)


def power_figure(job, pairs):
    """From whether each data set is stable when taken as independent, and when not."""
    before, after = 100 * np.mean(pairs, axis=0)
    return Figure(
        job, f"{after:.1f}%", "5 points less", after >= before - 5, f"{before:.1f}% if independent"
    )


@benchmark
def groups_and_series():
    rng = np.random.default_rng(2031)
    for count, limit in (5, 0.1), (10, 0.1), (20, 0.06), (40, 0.06):
        told, untold = [], []
        for kind, spread in product(KINDS, SPREADS):
            sets = [subjects(rng, count, spread, *kind) for _ in range(TABLES)]
            told.append(share(verdict_of(t, groups=g) == "stable" for t, g in sets))
            if count >= 20:
                untold.append(share(verdict_of(t) == "stable" for t, _ in sets))
        yield at_most(f"Tie, {count} groups, told", told, limit)
        if untold:
            yield at_most(f"Tie, {count} groups, not told", untold, 0.1)
    for correlation in 0.5, 0.9:
        rate = share(verdict_of(series(rng, 2000, correlation)) == "stable" for _ in range(TABLES))
        yield at_most(f"Tie, AR(1) of {correlation}, n = 2,000", [rate], 0.07)
    for count, sizes, told in (30, "equal", False), (30, "equal", True), (30, "spread", True):
        sets = [subjects(rng, count, 0, sizes, z=3.4) for _ in range(TABLES)]
        pairs = [
            [
                verdict_of(t, **o) == "stable"
                for o in ({"independent": True}, {"groups": g} if told else {})
            ]
            for t, g in sets
        ]
        job = f"{count} groups of {sizes} sizes" if told else "no groups"
        yield power_figure(f"Power, independent rows, {job}", pairs)


def tree_verdict(alignment, **options):
    return compare_trees(alignment, model="JC", resamples=20, **options).diagnosis.verdict


@benchmark
def genes():
    rng = np.random.default_rng(2028)

    def tied(count):
        sizes = np.rint(150 * 10 ** rng.random(count)).astype(int)
        return quartet_genes(rng, sizes, lambda: rng.exponential(0.05), share=0)  # Two trees tie.

    for count, told, limit in (6, True, 0.1), (24, True, 0.06), (24, False, 0.1):
        sets = (tied(count) for _ in range(TREES))
        rate = share(tree_verdict(a, groups=g if told else None) == "stable" for a, g in sets)
        yield at_most(f"Tie, {count} genes, {'told' if told else 'not told'}", [rate], limit)
    sets = (quartet_genes(rng, [100] * 24, lambda: 0.021, share=1)[0] for _ in range(TREES))
    pairs = [
        [tree_verdict(a, independent=plain) == "stable" for plain in (True, False)] for a in sets
    ]
    yield power_figure("Power, independent sites", pairs)


def incompatible(first, second, taxa):
    return all([first & second, first - second, second - first, taxa - first - second])


@benchmark
def turtle_genes():
    alignment, rng = read_alignment(data("turtle.fa")), np.random.default_rng(2029)
    genes, _ = find_genes(alignment, data("turtle.nex"), None)
    labels, trees = np.array(genes.names)[genes.of_site], data("turtle.trees").read_text().split()

    def audit(kept, tree):
        some = evolve(alignment, states=alignment.states[:, kept])
        return audit_tree(some, tree, model="GTR+F+G4", groups=labels[kept]).branches

    branches = audit(slice(None), trees[1])
    stable = sum(branch.verdict == "stable" for branch in branches)
    yield Figure("Stable branches on all 29 turtle genes", f"{stable} of 13", "7", stable >= 7)
    conflicts, found = 0, 0
    for _ in range(20):
        first = np.isin(genes.of_site, rng.permutation(29)[:14])
        # A refuted branch has a stable rearrangement.
        halves = [
            [
                {*b.by_model[0].winner}
                for b in audit(kept, trees[1])
                if b.verdict in ("stable", "refuted")
            ]
            for kept in (first, ~first)
        ]
        found += sum(map(len, halves))
        conflicts += any(incompatible(*pair, {*alignment.names}) for pair in product(*halves))
    accuracy = f"{found / 40:.1f} stable clades a half"
    yield Figure(
        "Halvings with incompatible stable clades",
        f"{conflicts} of 20",
        "0",
        not conflicts,
        accuracy,
    )


@benchmark
def many_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(10**4), 100)
    table = rng.normal(-2, 0.3, (10**6, 3)) + rng.normal(0, 0.1, (10**4, 3))[groups]
    options = {"independent": True}, {}, {"groups": groups}
    plain, ordered, grouped = (min(call(ew.diagnose, table, **o)[0] for _ in "12") for o in options)
    yield Figure(
        "`diagnose`, 10⁶ rows in 10⁴ groups, in Python",
        f"{grouped:.2f} s; {ordered:.2f} s by order, {plain:.2f} s if independent",
        "2 × ungrouped",
        grouped <= 2 * min(plain, ordered),
    )
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "plain.csv"), Path(folder, "grouped.csv")
        np.savetxt(files[0], table, "%.6f", ",", header="a,b,c", comments="")
        np.savetxt(
            files[1], np.c_[table, groups], "%.6f,%.6f,%.6f,s%d", header="a,b,c,who", comments=""
        )
        plain, grouped = command("diagnose", files[0]), command("diagnose --groups who", files[1])
    result = f"{grouped.seconds:.2f} s; {plain.seconds:.2f} s ungrouped"
    met = grouped.seconds <= 2 * plain.seconds
    yield Figure("The same, from a file", result, "2 × ungrouped", met, memory=grouped.memory)
