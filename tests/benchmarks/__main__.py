"""Run the benchmarks: `python tests/benchmarks [NAME]...`. Needs Linux, GNU time and the peers."""

import os
import sys

import challenge  # noqa: F401
import clade_calibration  # noqa: F401
import dependent_data  # noqa: F401
import given_fits  # noqa: F401
import long_branches  # noqa: F401
import many_parameters  # noqa: F401
import model_sizes  # noqa: F401
import remedies  # noqa: F401
import scaling  # noqa: F401
import simulation  # noqa: F401
import stages  # noqa: F401
import studies  # noqa: F401
import theory  # noqa: F401
import tree_space  # noqa: F401
import trees  # noqa: F401
import variable_selection  # noqa: F401
from measure import ALL_CORES, BENCHMARKS
from threadpoolctl import threadpool_limits

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
os.sched_setaffinity(0, {max(ALL_CORES)})
threadpool_limits(1)
missed = 0
for name in sys.argv[1:] or BENCHMARKS:
    print(
        f"\n### {name}\n\n| Job | Result | Peak memory | Accuracy | Target |\n|---|---|---|---|---|"
    )
    for figure in BENCHMARKS[name]():
        print(figure.line(), flush=True)
        missed += figure.met is not None and not figure.met
sys.exit(f"{missed} targets were missed." if missed else 0)
