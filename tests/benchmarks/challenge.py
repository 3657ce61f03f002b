"""Does the challenge catch long-branch attraction, and leave sound verdicts alone?"""

import re
import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from measure import Figure, benchmark, process
from peers import iqtree
from trees import data, scratch, trees

from equallywrong_phylo import audit_tree, compare_trees, read_trees
from tree_data import evolved

ZONES = [
    ("((a:1.5,b:.05):.01,c:1.5,d:.05);", "Poisson+C60+G4", 3000),
    ("((a:1,b:.05):.01,c:1,d:.05);", "LG+C20+G4", 5000),
    ("(((a:1.5,b:.05):.02,e:.1):.02,(c:1.5,f:.05):.02,(d:.1,g:.1):.05);", "Poisson+C20+G4", 2000),
]
SOUND = "(((a:.1,b:.3):.03,c:.1):.01,(d:.3,e:.1):.05,(f:.1,g:.2):.02);"


def branches(alignment, **options):
    analyse = compare_trees if len(alignment.names) == 4 else partial(audit_tree, precision=0.05)
    found = analyse(alignment, **options)
    return getattr(found, "summary", found).branches


@benchmark
def profile_mixture_fit():
    path, model = data("microsporidia-10-genes.fa"), "LG+C20+F+G4"
    with scratch() as folder:
        tree = Path(folder, "first.nwk")
        tree.write_text(path.with_suffix(".trees").read_text().splitlines()[0])
        ours = process(sys.executable, Path(__file__).with_name("fit_tree.py"), path, tree, model)
        peer = iqtree(folder, f"-s {path} -m {model} -te {tree}")
        best = re.search(r"of the tree: (\S+)", Path(folder, "out.iqtree").read_text())[1]
    speed, size = peer.seconds / ours.seconds, ours.memory / peer.memory
    yield Figure(
        f"Fitting 40 taxa × 3,532 sites under {model}",
        f"{ours.seconds:.0f} s; IQ-TREE {peer.seconds:.0f} s and {peer.memory:.0f} MB",
        "5 ×, in a quarter of the memory",
        speed >= 5 and size <= 0.25 and float(ours.output) > float(best) - 0.1,
        f"{float(ours.output):.2f}; IQ-TREE {float(best):.2f}",
        ours.memory,
    )


@benchmark
def microsporidia_challenged():
    for name, options in product(["genes", "taxa"], [[], ["--independent"]]):
        path = data(f"microsporidia-10-{name}.fa")
        timing = trees(path, *options)
        found = timing.json()["branches"]
        joining = [b for b in found if {"Encephalit", "Pyrococcus"} <= {*b["clade"]}]
        artefact = min(joining, key=lambda branch: len(branch["clade"]))
        before = [b["verdict"] for b in found if b["verdict"] in ("stable", "model-dependent")]
        kept = before.count("stable")
        yield Figure(
            " ".join([path.name, *options]),
            f"{timing.seconds:.0f} s",
            "No stable artefact" + ", in 300 s" * (name == "genes"),
            artefact["verdict"] != "stable" and (name == "taxa" or timing.seconds <= 300),
            f"the artefact is {artefact['verdict']}; {kept} of {len(before)} stay stable",
            timing.memory,
        )


@benchmark
def challenge(count=20):
    rng = np.random.default_rng(17)
    for text, model, sites in ZONES:
        true, verdicts = read_trees(text)[0].topology.splits, []
        for _ in range(count):
            found = branches(evolved(text, model, sites, rng))
            verdicts.append({branch.verdict for branch in found if branch.split not in true})
        after = np.mean(["stable" in one for one in verdicts])
        before = np.mean([bool({"stable", "model-dependent"} & one) for one in verdicts])
        yield Figure(
            f"{text.count(',') + 1} taxa in the Felsenstein zone, {model} analysed as LG+G4",
            f"a false clade is stable in {after:.0%} of {count}",
            "5%",
            after <= 0.05,
            f"{before:.0%} without the challenge",
        )
    for model in "GTR+G4", "LG+G4":
        found = [
            b for _ in range(count) for b in branches(evolved(SOUND, model, 500, rng), model=model)
        ]
        changed = np.mean([branch.verdict == "model-dependent" for branch in found])
        yield Figure(
            f"Data from {model} itself",
            f"{changed:.0%} of {len(found)} verdicts change",
            "2%",
            changed <= 0.02,
        )
