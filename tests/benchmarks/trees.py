"""Real alignments, beside MrBayes and IQ-TREE. Needs EQUALLYWRONG_TEST_DATA."""

import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from attrs import evolve
from fit_tree import maxima_of
from measure import ROOT, Figure, benchmark, call, command
from peers import iqtree
from tree_peers import iqtree_log_likelihood, iqtree_model, mrbayes, sequences

import equallywrong as ew
from equallywrong_phylo import compare_trees, read_alignment, read_trees
from equallywrong_phylo.inference.fitting import fit_trees
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.simulation import evolve_sites
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.substitution.model_names import parse_model
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import newick

DOC = Path("/usr/share/doc")
PRIOR, PEER_PRIOR = ew.Exponential(0.1), "exponential:0.1"


def data(name):
    return Path(os.environ["EQUALLYWRONG_TEST_DATA"], name).resolve()


def scratch():
    return tempfile.TemporaryDirectory()


def trees(*arguments):
    return command("trees --format json", *arguments)


def beside(job, timing, peer, name, times, accuracy):
    ratio = peer.seconds / timing.seconds
    result = f"{timing.seconds:.1f} s; {name} {peer.seconds:.0f} s, {ratio:.1f} ×"
    met = ratio >= times and timing.memory <= 2000
    return Figure(job, result, f"{times} ×, 2000 MB", met, accuracy, timing.memory)


def verdicts(timing):
    branches = timing.json()["branches"]
    counts = Counter(branch["verdict"] for branch in branches).most_common()
    return ", ".join(f"{count} {verdict}" for verdict, count in counts)


@benchmark
def whales():
    path, first, second = map(data, ["whales.nex", "whales-gtr.nwk", "whales-jc.nwk"])
    alignment = read_alignment(path)
    timing = trees(
        path, "--candidates", first, "--candidates", second, "--branch-prior", PEER_PRIOR
    )
    with scratch() as folder:
        peer, frequencies = mrbayes(Path(folder), alignment, "GTR+G4", 300_000)
    theirs = frequencies[read_trees(first, alignment.names)[0].topology]
    accuracy = f"posterior {timing.json()['models'][0]['posterior']:.3f}; MrBayes {theirs:.3f}"
    yield beside("Two whale trees, GTR+G4", timing, peer, "MrBayes", 20, accuracy)


@benchmark
def microsporidia():
    path, both = data("microsporidia.phy"), data("microsporidia.trees")
    timing = trees(path, "--candidates", both)
    with scratch() as folder:
        Path(folder, "first.nwk").write_text(both.read_text().splitlines()[0])
        peer = iqtree(folder, f"-s {path} -m LG+G4 -te first.nwk -z {both}")
    maxima = ", ".join(f"{model['log_likelihood']:.1f}" for model in timing.json()["models"])
    seconds, fitted = call(maxima_of, path, both)
    fitted = ", ".join(f"{total:.1f}" for total in fitted)
    job = "Two microsporidia trees, LG+G4: read and fitted, in Python"
    yield beside(job, evolve(timing, seconds=seconds), peer, "IQ-TREE", 2, fitted)
    yield beside("The whole command, with marginals", timing, peer, "IQ-TREE", 2, maxima)


def simulated_alignment(folder, taxa, sites):
    """Under GTR+G4, on a random tree in which a tenth of the branches are 0 and a tenth tiny."""
    rng, clades = np.random.default_rng(1), []
    loose = [1 << j for j in range(taxa)]
    while len(loose) > 3:
        clades.append(sum(loose.pop(rng.integers(len(loose))) for _ in range(2)))
        loose.append(clades[-1])
    topology = Topology.of([f"t{j}" for j in range(taxa)], clades)
    count = len(topology.edges)
    lengths = rng.exponential(0.03, count) * rng.choice([0, 0.02, 1], count, p=[0.1, 0.1, 0.8])
    tree = tree_model("", topology, SiteModel((parse_model("GTR+G4", None),)), PRIOR)
    matrices = tree.transition_matrices(np.r_[lengths, tree.sites.start][:, None], 0)
    rows = np.array(list(".AC.G...T"))[evolve_sites(tree.traversal, matrices, taxa, sites, rng).T]
    fasta, given = folder / "simulated.fasta", folder / "simulated.nwk"
    fasta.write_text("".join(f">t{j}\n{''.join(row)}\n" for j, row in enumerate(rows)))
    given.write_text(newick(topology))
    return fasta, given


@benchmark
def posteriors_beside_mrbayes():
    for path, rows, model, ngen in [
        (ROOT / "examples/data/apes.fasta", range(5), "JC", 8_000_000),
        (DOC / "mrbayes/examples/primates.nex", [2, 3, 4, 7, 11], "GTR+I+G4", 6_000_000),
        (DOC / "iqtree/examples/example.phy", [0, 3, 4, 5, 6, 10], "HKY+G4", 1_000_000),
        (DOC / "mrbayes/examples/avian_ovomucoids.nex", [0, 10, 20, 25, 30], "WAG+G4", 500_000),
    ]:
        whole = read_alignment(path)
        alignment = whole.select([whole.names[row] for row in rows])
        seconds, result = call(compare_trees, alignment, model=model, branch_prior=PEER_PRIOR)
        with scratch() as folder:
            peer, frequencies = mrbayes(Path(folder), alignment, model, ngen)
        ours = {
            read_trees(model.name, alignment.names)[0].topology: model.posterior
            for model in result.diagnosis.models
        }
        off = np.max(
            [abs(posterior - frequencies[topology]) for topology, posterior in ours.items()]
        )
        yield Figure(
            f"All {len(ours)} trees of {len(rows)} taxa of {path.name}, {model}",
            f"{seconds:.1f} s; MrBayes {peer.seconds:.0f} s",
            "0.01",
            off <= 0.01 and not result.diagnosis.failed,
            f"best {max(ours.values()):.3f}; largest difference {off:.4f}",
        )


@benchmark
def likelihoods_beside_iqtree():
    for path, models in [
        (DOC / "iqtree/examples/example.phy", "JC K80 F81 F81+F HKY HKY+F+I GTR+F+G4 GTR+I+G4"),
        (DOC / "iqtree/examples/example.phy", "TNe K81u+F TIM2+F+I+G4 TVM+F+R3 SYM+R2"),
        (Path("/usr/lib/paml/data/stewart.aa"), "Poisson JTT WAG+I LG+G4 LG+F JTT+F+I+G4"),
        (Path("/usr/lib/paml/data/stewart.aa"), "mtREV+F VT+R2 LG+C10+G4 LG+C20+G4"),
    ]:
        alignment = read_alignment(path)
        with scratch() as name:
            folder, rows = Path(name), zip(alignment.names, sequences(alignment), strict=True)
            (folder / "in.fasta").write_text("".join(f">{name}\n{row}\n" for name, row in rows))
            iqtree(folder, f"-s in.fasta -m {models.split()[0]} -fast")
            topology = read_trees(folder / "out.treefile", alignment.names)[0].topology
            leads = [
                lead_over_iqtree(folder, alignment, topology, model) for model in models.split()
            ]
        same, best = np.transpose(leads)
        yield Figure(
            f"{models} on {path.name}",
            f"within {abs(same).max():.4f} at the same parameters",
            "0.01; −0.1",
            abs(same).max() <= 0.01 and best.min() >= -0.1,
            f"maxima higher by {best.min():.3f} to {best.max():.3f}",
        )


def lead_over_iqtree(folder, alignment, topology, model):
    """Our maximum, less its log-likelihood at the same parameters, and less its own maximum."""
    data = site_data(alignment, model)
    tree, part = tree_model("", topology, data.sites, PRIOR), data.sites.parts[0]
    [theta] = fit_trees([tree], data.batch)
    fixed = iqtree_model(part, theta[tree.branch_count :])
    free = model + "+FO" * (part.frequencies == "free")
    theirs = [
        iqtree_log_likelihood(folder, "in.fasta", topology, fixed, tree.lengths(theta)),
        iqtree_log_likelihood(folder, "in.fasta", topology, f"-m {free}"),
    ]
    return tree.gradient(data.batch, theta[:, None])[0] - theirs


DEBIAN_ALIGNMENTS = {
    DOC / "mrbayes/examples": "*.nex",
    DOC / "iqtree/examples": "*.phy",
    DOC / "phyml/examples": "nucleic proteic */seq.txt *.nxs */*.nxs",
    DOC
    / "paml/examples": "**/*.nuc **/*.aa **/*.phy */H1.txt */HIV*.txt */mtCDNA*.txt */*Small.txt",
    Path("/usr/lib/paml/data"): "*.nuc *.aa mtCDNA*.txt",
}


@benchmark
def debian_alignments():
    read = 0
    for folder, patterns in DEBIAN_ALIGNMENTS.items():
        for path in sorted(match for pattern in patterns.split() for match in folder.glob(pattern)):
            try:
                read_alignment(path)
                read += 1
            except ew.InputError as error:
                yield Figure(path.name, "refused", accuracy=str(error).removeprefix(f"{path}: "))
    yield Figure("The other alignments of Debian's mrbayes, iqtree, phyml and paml", f"{read} read")
