"""MrBayes and IQ-TREE on whole trees, with the priors and models that `trees` uses."""

import re
from collections import Counter

from attrs import evolve
from measure import process
from peers import TUNING, iqtree

from equallywrong_phylo import read_trees
from equallywrong_phylo.substitution.matrices import STATES
from equallywrong_phylo.tree_files import newick

MRBAYES_MODELS = {
    "JC": "lset nst=1; prset statefreqpr=fixed(equal);",
    "HKY+G4": "lset nst=2 rates=gamma;",
    "GTR+G4": "lset nst=6 rates=gamma;",
    "GTR+I+G4": "lset nst=6 rates=invgamma;",
    "WAG+G4": "lset rates=gamma; prset aamodelpr=fixed(wag);",
}


def sequences(alignment):
    """Each taxon's letters, with whatever is ambiguous as missing."""
    letters = {1 << j: letter for j, letter in enumerate(STATES[alignment.alphabet])}
    return ["".join(letters.get(mask, "-") for mask in row) for row in alignment.states.tolist()]


def mrbayes(folder, alignment, model, ngen, runs=2, every=50):
    """The process's timing, and each topology's share of the samples after a tenth as burn-in."""
    taxa, sites = alignment.states.shape
    rows = "\n".join(f"t{j} {row}" for j, row in enumerate(sequences(alignment)))
    (folder / "run.nex").write_text(
        f"#NEXUS\nbegin data;\ndimensions ntax={taxa} nchar={sites};\n"
        f"format datatype={'protein' if alignment.alphabet == 'protein' else 'dna'} gap=-;\n"
        f"matrix\n{rows}\n;\nend;\n"
        "begin mrbayes;\nset autoclose=yes nowarn=yes seed=1 swapseed=1;\n"
        f"{MRBAYES_MODELS[model]}\nprset brlenspr=unconstrained:exp(10);\n"
        f"mcmcp ngen={ngen} nruns={runs} nchains=1 samplefreq={every} printfreq={ngen} "
        f"mcmcdiagn=no checkpoint=no;\n{TUNING}\nmcmc;\nquit;\nend;\n"
    )
    timing, texts = process("mb", "run.nex", folder=folder), Counter()
    for path in folder.glob("run.nex*.t"):
        samples = re.findall(r"\(.*;", re.sub(r":[^,)]+", "", path.read_text()))
        texts.update(samples[len(samples) // 10 :])
    shares = Counter()
    for text, count in texts.items():
        shares[read_trees(text, alignment.names)[0].topology] += count / texts.total()
    return timing, shares


def iqtree_model(part, values):
    """The options that fix one partition's model at these parameters."""
    fixed = {group: row[0].tolist() for group, row in part.natural(values[:, None]).items()}
    # IQ-TREE 2.0.7 ignores the braces of +G after a profile mixture.
    shape = f" -a {fixed['alpha'][0]}" if part.gamma else ""
    return f"-m {evolve(part, fixed=fixed).name}{shape}"


def iqtree_log_likelihood(folder, path, topology, model, lengths=None):
    """At these branch lengths, or at its own best. `model` is the option, such as `-m JC`."""
    (folder / "given.nwk").write_text(newick(topology, lengths) + "\n")
    fixed = "" if lengths is None else "-blfix -blmin 1e-10"
    iqtree(folder, f"-s {path} {model} -te given.nwk -keep-ident {fixed}")
    report = (folder / "out.iqtree").read_text()
    return float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
