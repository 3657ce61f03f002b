"""Other programs that compute the same posteriors, timed for comparison."""

import re
import resource
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from measure import process

CLASSES = "xxxx xxxy xxyx xxyy xxyz xyxx xyxy xyxz xyyx xyyy xyyz xyzx xyzy xyzz xyzw"
# MrBayes numbers the taxa from 1. Either cherry of a quartet identifies its tree.
TREE_OF_CHERRY = {"12": 0, "34": 0, "13": 1, "24": 1, "14": 2, "23": 2}
BURN_IN = 0.1

NEXUS = """#NEXUS
begin data;
dimensions ntax=4 nchar={sites};
format datatype=dna;
matrix
{matrix}
;
end;
begin mrbayes;
set autoclose=yes nowarn=yes seed=1 swapseed=1;
lset nst=1;
prset statefreqpr=fixed(equal) brlenspr=unconstrained:exp(10);
mcmcp ngen={ngen} nruns=1 nchains=1 samplefreq=50 printfreq={ngen} mcmcdiagn=no checkpoint=no;
{tuning}
mcmc;
quit;
end;
"""
# Dropping the parsimony move saves 30% of the time. It must follow `mcmcp`, which resets moves.
TUNING = "propset ParsSPR(Tau,V)$prob=0;"


def mrbayes_quartet(counts, ngen=2_000_000):
    """Return MrBayes's CPU seconds and its posterior of ab|cd, ac|bd and ad|bc.

    `counts` holds the 15 pattern classes. The model is Jukes-Cantor, with exponential branch
    lengths of mean 0.1.
    """
    # One representative a class lets MrBayes compress the alignment to 15 columns, not 256.
    patterns = CLASSES.translate(str.maketrans("xyzw", "ACGT")).split()
    columns = [p for p, count in zip(patterns, counts, strict=True) for _ in range(count)]
    matrix = "\n".join(f"{name} {''.join(c[i] for c in columns)}" for i, name in enumerate("abcd"))
    script = NEXUS.format(sites=len(columns), matrix=matrix, tuning=TUNING, ngen=ngen)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "quartet.nex").write_text(script)
        start = _child_seconds()
        run = subprocess.run(
            ["mb", "quartet.nex"], cwd=folder, input="", capture_output=True, text=True, check=False
        )
        seconds = _child_seconds() - start
        if run.returncode or "Analysis completed" not in run.stdout:
            raise RuntimeError(f"MrBayes failed:\n{run.stdout[-2000:]}{run.stderr}")
        samples = Path(folder, "quartet.nex.t").read_text()
    cherries = re.findall(r"\((\d):[^(),]+,(\d):[^(),]+\)", samples)
    trees = [TREE_OF_CHERRY["".join(sorted(cherry))] for cherry in cherries]
    kept = trees[int(BURN_IN * len(trees)) :]
    return seconds, [kept.count(tree) / len(kept) for tree in range(3)]


def _child_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def iqtree(folder, arguments):
    """Run IQ-TREE on one core, with output files named `out.*`."""
    line = f"iqtree2 -nt 1 -seed 1 -pre out -redo -quiet {arguments}"
    return process(*line.split(), folder=folder)


def iqtree_au(folder, resamples):
    """IQ-TREE's AU test of all 15 trees on 100,000 sites that hardly tell them apart.

    Returns the test's own seconds, without the fits, and its p-values; and the per-site file.
    """
    rng = np.random.default_rng(1)
    root = rng.integers(4, size=100_000)
    rates = rng.exponential(size=len(root))
    rows = np.where(
        rng.random((5, len(root))) < -np.expm1(-0.3 * rates),
        rng.integers(4, size=(5, len(root))),
        root,
    )
    fasta = "".join(
        f">{name}\n{''.join('ACGT'[s] for s in row)}\n"
        for name, row in zip("abcde", rows, strict=True)
    )
    (folder / "five.fasta").write_text(fasta)
    trees = []
    for middle in "abcde":
        first, *rest = sorted(set("abcde") - {middle})
        for sister in rest:
            others = ",".join(sorted(set(rest) - {sister}))
            trees.append(f"(({first},{sister}),{middle},({others}));\n")
    (folder / "five.trees").write_text("".join(trees))
    fits = "-s five.fasta -m JC -z five.trees -n 0"
    test = iqtree(folder, f"{fits} -zb {resamples} -au")
    table = (folder / "out.iqtree").read_text().split("p-AU")[1].splitlines()[2:17]
    au = [float(line.split()[-2]) for line in table]
    alone = iqtree(folder, f"{fits} -wsl")
    return SimpleNamespace(seconds=test.seconds - alone.seconds, au=au), folder / "out.sitelh"
