"""Does the challenge catch long-branch attraction, and leave sound verdicts alone?"""

from functools import partial

import numpy as np
from measure import Figure, benchmark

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
