"""The posterior over all trees, beside MrBayes and IQ-TREE. Needs EQUALLYWRONG_TEST_DATA."""

import json
from pathlib import Path

import numpy as np
from clade_frequencies import by_split, differences, frequencies, mean_square, run_mrbayes
from measure import Figure, benchmark, command
from peers import iqtree
from tree_peers import sequences
from trees import DOC, data, scratch, simulated_alignment, trees, verdicts

from equallywrong_phylo import read_alignment

STANDARD = "--no-challenge", "--model", "JC", "--branch-prior", "exponential:0.1"
MRBAYES_SECONDS = {"DS1": 850, "DS2": 90, "DS5": 240, "DS7": 400}
ROUGH_REFERENCES = "DS5", "DS7"
"""Theirs have an RMS error near 0.006, so speeds are judged against a long run of ours."""


def standard_runs(name):
    """Figures of accuracy, and our seconds to an RMS error of 0.01 with the reference for them."""
    path = data(f"tree-space/{name}.fasta")
    names, known = read_alignment(path).names, json.loads(path.with_suffix(".json").read_text())
    reference = published = by_split(known["clades"], names)
    if rough := name in ROUGH_REFERENCES:
        long = command("trees --format json --precision 0.002 --seed 99", path, *STANDARD, cores=2)
        reference = by_split(long.json()["clades"], names)
    timings = [trees(path, *STANDARD, "--seed", seed) for seed in range(5)]
    found = [by_split(timing.json()["clades"], names) for timing in timings]
    rms = max(mean_square(one, published) for one in found) ** 0.5
    off = [differences(one, published) for one in found]
    worst = max(abs(difference) for one in off for difference in one.values())
    errors = [by_split(t.json()["clades"], names, "posterior_error") for t in timings]
    pairs = [(differences(one, reference), e) for one, e in zip(found, errors, strict=True)]
    covered = np.mean([abs(d) <= 2 * e.get(s, 0) for one, e in pairs for s, d in one.items()])
    marginal = max(abs(t.json()["log_marginal"] - known["log_marginal"]) for t in timings)
    limits = (0.015, 0.05) if rough else (0.01, 0.03)
    figure = Figure(
        f"{name}, the worst of five seeds",
        f"{np.mean([t.seconds for t in timings]):.1f} s on average",
        "{}, {}, 0.3, 90%".format(*limits),
        rms <= limits[0] and worst <= limits[1] and marginal <= 0.3 and covered >= 0.9,
        f"RMS {rms:.4f}, worst clade {worst:.3f}, log marginal {marginal:.2f}, cover {covered:.0%}",
        max(timing.memory for timing in timings),
    )
    pairs = zip(timings, found, strict=True)
    return (
        figure,
        np.mean([t.seconds * mean_square(f, reference) for t, f in pairs]) / 1e-4,
        reference,
    )


@benchmark
def tree_space():
    ratios = []
    for name, seconds in MRBAYES_SECONDS.items():
        figure, ours, reference = standard_runs(name)
        yield figure
        alignment = read_alignment(data(f"tree-space/{name}.fasta"))
        with scratch() as folder:
            prior = "prset brlenspr=unconstrained:exp(10);"
            runs = run_mrbayes(Path(folder), alignment, "JC", seconds, prior)
        windows = [frequencies(runs, tenth / 10, (tenth + 1) / 10) for tenth in range(2, 10)]
        theirs = np.mean([mean_square(one, reference) for one in windows]) * seconds / 10 / 1e-4
        ratios.append(theirs / ours)
        result = f"{ours:.2f} s; MrBayes {theirs:.0f} s, {ratios[-1]:.0f} ×"
        yield Figure(f"{name}, to an RMS error of 0.01", result, "10 ×", ratios[-1] >= 10)
    mean = np.exp(np.log(ratios).mean())
    yield Figure("Their geometric mean", f"{mean:.0f} ×", "50 ×", mean >= 50)


@benchmark
def clades_beside_mrbayes():
    for path, seconds in [
        (DOC / "iqtree/examples/example.phy", 800),
        (DOC / "mrbayes/examples/replicase.nex", 200),
        (DOC / "paml/examples/lysozyme/lysozymeLarge.nuc", 200),
    ]:
        alignment = read_alignment(path)
        sets = "".join(f"charset p{k} = {k}-{alignment.states.shape[1]}\\3;" for k in (1, 2, 3))
        linking = "prset ratepr=variable; unlink statefreq=(all) revmat=(all) shape=(all);"
        for commands in (
            "",
            f"{sets} partition x=3:p1,p2,p3; set partition=x; lset nst=6 rates=gamma; {linking}",
        ):
            with scratch() as name:
                folder, rows = Path(name), zip(alignment.names, sequences(alignment), strict=True)
                (folder / "in.fasta").write_text("".join(f">{n}\n{row}\n" for n, row in rows))
                (folder / "sets").write_text(f"#NEXUS\nbegin sets; {sets} end;")
                timing = trees(
                    folder / "in.fasta", *["--partitions", folder / "sets"] * bool(commands)
                )
                runs = run_mrbayes(folder, alignment, "GTR+G4", seconds, commands, chains=1)
            ours = by_split(timing.json()["clades"], alignment.names)
            worst = max(map(abs, differences(ours, frequencies(runs, 0.15, 1)).values()))
            job = f"{path.name}, GTR+G4{', by codon position' * bool(commands)}"
            yield Figure(
                job, f"{timing.seconds:.1f} s", "0.02", worst <= 0.02, f"within {worst:.3f}"
            )


@benchmark
def trees_beside_ufboot():
    for name in "whales.nex", "turtle.fa", "tree-space/DS7.fasta":
        timing = trees(data(name), "--no-challenge")
        with scratch() as folder:
            peer = iqtree(folder, f"-s {data(name)} -m GTR+G4 -B 1000")
        result = f"{timing.seconds:.1f} s; IQ-TREE {peer.seconds:.1f} s"
        met = timing.seconds <= 2 * peer.seconds
        yield Figure(
            f"{Path(name).stem}, GTR+G4",
            result,
            "2 × as long",
            met,
            verdicts(timing),
            timing.memory,
        )


@benchmark
def large_trees():
    for taxa, sites, precision, limit in (100, 10_000, 0.01, 180), (500, 1000, 0.02, 900):
        with scratch() as folder:
            fasta, _ = simulated_alignment(Path(folder), taxa, sites)
            line = f"trees --format json --no-challenge --precision {precision}"
            one, two = (command(line, fasta, cores=cores) for cores in (1, 2))
        job = f"{taxa} taxa × {sites:,} sites, GTR+G4, precision {precision}"
        yield one.figure(job, limit, verdicts(one), 2000)
        ratio, same = one.seconds / two.seconds, one.output == two.output
        accuracy = "identical" if same else "different"
        yield Figure(
            "The same, two cores",
            f"{ratio:.2f} ×",
            "1.7 ×",
            same and ratio >= 1.7,
            accuracy,
            two.memory,
        )
