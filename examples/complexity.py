"""How long an internal branch the posterior and ML need to be right nine times in ten.

Half of the sites have the long and short branches swapped. The analysis either knows each site's
class or mixes over the two. Usage: python examples/complexity.py [DATA_SETS_AT_EACH_LENGTH]
"""

import sys
from functools import partial

import equallywrong as ew
from equallywrong_phylo.papers.accuracy import METHODS, needed_lengths

TRIED = 0.008, 0.014, 0.02, 0.027, 0.035
EFFORT = 2e6
"""One round of annealing. It leaves many data sets imprecise; 1e7 takes several times as long."""


def study(analysis: str, count: int) -> None:
    needs = needed_lengths(
        partial(ew.experiment, "heterotachy", share=0.5, analysis=analysis),
        TRIED,
        count,
        effort=EFFORT,
    )
    print(f"{analysis}: {needs.failures} of {count * len(TRIED)} data sets were imprecise")
    for method, (length, error), accuracy in zip(
        METHODS, needs.lengths.T, needs.accuracy[0], strict=True
    ):
        print(f"  {method} needs {length:.4f} ±{error:.4f}; right at {TRIED}: {accuracy.round(2)}")
    print("  ratio {:.2f} ±{:.2f}".format(*needs.ratio), flush=True)


if __name__ == "__main__":
    for name in ("partitioned", "JC+H2"):
        study(name, int(sys.argv[1]) if sys.argv[1:] else 40)
