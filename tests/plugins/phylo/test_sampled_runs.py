"""What a run over all trees writes, and how it ends."""

import json
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
from Bio import Phylo

from equallywrong import terminal
from equallywrong_phylo import audit_tree, read_trees
from equallywrong_phylo.reports.audit import annotations, describe_audit
from equallywrong_phylo.sampling import posterior
from equallywrong_phylo.support import sampled
from equallywrong_phylo.support.result import Interrupted
from tree_data import alignment_of, by_clade, names, simulated, write_fasta

SHAPE = "((t0,t1):0.2,(t2,t3):0.005,(t4,(t5,t6):0.005):0.2);"
SEVEN = simulated(SHAPE, 200)
TREES = "trees --model JC --jobs 1"


@pytest.fixture
def seven(tmp_path):
    return write_fasta(tmp_path / "seven.fa", SEVEN)


def test_the_seed_alone_decides_the_result(cli, seven, tmp_path):
    def run(jobs, seed):
        words = "trees --model HKY+G4 --precision 0.05 --method bagged --resamples 8 --format json"
        path = tmp_path / "sample.nwk"
        data = cli(f"{words} --jobs {jobs} --seed {seed} --samples", path, seven).json()
        return data, path.read_text()

    assert run(jobs=1, seed=0) == run(jobs=2, seed=0) != run(jobs=1, seed=1)


@pytest.mark.parametrize(
    ("suffix", "form", "taxa"), [("nwk", "newick", 7), ("nex", "nexus", 7), ("nwk", "newick", 4)]
)
def test_samples_are_read_back_and_match_the_posteriors(cli, seven, tmp_path, suffix, form, taxa):
    path, chosen = tmp_path / f"sample.{suffix}", names(7)[-taxa:]
    data = cli(f"{TREES} --format json --taxa {','.join(chosen)} --samples", path, seven).json()
    ours, theirs = read_trees(path, chosen), list(Phylo.parse(path, form))
    assert 900 < len(ours) == len(theirs) <= 1000
    assert sorted(tip.name for tip in theirs[0].get_terminals()) == list(chosen)
    assert theirs[0].total_branch_length() == pytest.approx(sum(ours[0].lengths.values()))
    counts = Counter(tree.topology.clade(split) for tree in ours for split in tree.topology.splits)
    assert any(0.1 < clade["posterior"] < 0.9 for clade in data["clades"])
    for clade in data["clades"]:
        p = clade["posterior"]
        error = (p * (1 - p) / len(ours) + clade["posterior_error"] ** 2) ** 0.5
        assert counts[*clade["clade"]] / len(ours) == pytest.approx(p, abs=4 * error + 0.001)


def test_a_nexus_sample_can_be_audited_as_its_consensus(tmp_path):
    first = audit_tree(SEVEN, model="JC", samples=(path := tmp_path / "sample.nex"), jobs=1)
    again = audit_tree(SEVEN, path, model="JC", jobs=1)
    assert "majority-rule consensus of its 1,000 trees" in again.notices[0]
    assert {b.clade for b in again.branches} == {c.clade for c in first.clades if c.posterior > 0.5}


@pytest.mark.parametrize("taxa", [4, 6, 7])
def test_json_has_the_posterior_over_all_trees(cli, seven, taxa):
    words = f"{TREES} --branch-prior exponential:0.1 --format json"
    data = cli(f"{words} --taxa {','.join(names(taxa))}", seven).json()
    [tree] = read_trees(data["tree"], names(taxa))
    labels = {tree.topology.clade(split): float(text) for split, text in tree.support.items()}
    posteriors = {tuple(branch["clade"]): branch["posterior"] for branch in data["branches"]}
    clades = {tuple(clade["clade"]): clade["posterior"] for clade in data["clades"]}
    assert len(posteriors) == taxa - 3
    assert labels == pytest.approx(posteriors, abs=0.0005)
    assert posteriors.items() <= clades.items()
    assert min(clades.values()) > 0.01
    assert sum(clades.values()) == pytest.approx(taxa - 3, abs=0.05)
    assert all(
        clade.keys() == {"clade", "posterior", "posterior_error"} for clade in data["clades"]
    )
    keys = {"posterior_error", "calibrated", "calibrated_error", "verdict", "rival", "length"}
    assert all(branch.keys() > keys for branch in data["branches"])
    assert 0 < data["log_marginal_error"] < 0.3
    assert 0 < max(model["log_likelihood"] for model in data["models"]) - data["log_marginal"] < 40
    assert (data["dependence"]["unit"], data["dependence"]["count"]) == ("site", 200)
    assert len(data["models"]) == {4: 3, 6: 105, 7: 1}[taxa]


def test_identical_sequences_give_every_pair_its_prior():
    audit = audit_tree(alignment_of(*["ACGT" * 20] * 12), model="JC", jobs=1)
    pairs = [clade for clade in audit.clades if len(clade.clade) == 2]
    assert (len(pairs), audit.failed) == (66, [])
    assert all(pair.posterior == pytest.approx(1 / 19, abs=4 * audit.precision) for pair in pairs)
    assert {branch.verdict for branch in audit.branches} <= {"unresolved", "disfavoured"}


def test_a_posterior_too_diffuse_to_list_any_clade_gives_a_star(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("equallywrong_phylo.support.result.LEAST_LISTED", 0.5)
    path = write_fasta(tmp_path / "same.fa", alignment_of(*["ACGT"] * 7))
    tree, picture = tmp_path / "tree.nex", tmp_path / "tree.svg"
    words = f"{TREES} --model K80 --method bagged"
    data = cli(f"{words} --format json --annotate", tree, "--plot", picture, path).json()
    assert data["clades"] == data["branches"] == []
    assert read_trees(tree)[0].topology.splits == read_trees(data["tree"])[0].topology.splits == ()
    assert "t6" in picture.read_text()
    assert "no clade has a posterior above" in cli(words, path).out


@pytest.fixture
def _giving_up(monkeypatch):
    monkeypatch.setattr(posterior, "_MOST_SWEEPS", (1, 1))


@pytest.mark.usefixtures("_giving_up")
def test_a_run_that_never_reaches_its_precision_fails_with_its_results(cli, seven):
    outcome = cli(f"{TREES} --precision 0.0005 --format json", seven)
    data = json.loads(outcome.out)
    assert outcome.status == 1
    assert "the clades' posteriors under JC" in outcome.err
    assert data["models"][0]["largest_posterior_error"] > 0.0005
    assert data["clades"][0]["posterior"] > 0.99
    assert "chains still disagree" in " ".join(
        cli(f"{TREES} --precision 0.0005", seven).out.split()
    )


@pytest.mark.usefixtures("_giving_up")
def test_an_imprecise_sample_of_few_taxa_fails_too(cli, seven, tmp_path):
    outcome = cli(
        f"{TREES} --precision 0.0005 --taxa t3,t4,t5,t6 --samples", tmp_path / "s.nwk", seven
    )
    assert (outcome.status, "the sample in s.nwk" in outcome.err) == (1, True)
    assert "Log marginal likelihood over all trees" in outcome.out


def interrupting(beyond):
    """A `progress` that acts as Ctrl-C once it is beyond this fraction."""

    def progress(done):
        if done > beyond:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("beyond", [0.3, 0.91], ids=["sampling", "weighing"])
@pytest.mark.parametrize("given", [[], ["--audit", SHAPE]], ids=["summary", "given"])
def test_ctrl_c_gives_an_unfinished_report(cli, seven, tmp_path, monkeypatch, beyond, given):
    monkeypatch.setattr(
        terminal, "progress_bar", contextmanager(lambda _: (yield interrupting(beyond)))
    )
    tree, picture = tmp_path / "tree.nwk", tmp_path / "tree.svg"
    outcome = cli(f"{TREES} --format json --annotate", tree, "--plot", picture, seven, *given)
    data = json.loads(outcome.out, parse_constant=pytest.fail)
    assert (outcome.status, data["unfinished"], data["log_marginal"]) == (130, True, None)
    found = [(b["verdict"], b["calibrated"], b["calibrated_error"]) for b in data["branches"]]
    assert found == [("unfinished", None, None)] * 4
    assert {"clade": ["t0", "t1"], "posterior": pytest.approx(1, abs=0.01)} in [
        {key: branch[key] for key in ("clade", "posterior")} for branch in data["branches"]
    ]
    assert tree.read_text().count("/unfinished") == 4
    assert "(unfinished)" in picture.read_text()
    assert "UNFINISHED" in cli(TREES, seven, *given).out


def test_ctrl_c_while_the_summary_tree_is_fitted_keeps_the_sample(monkeypatch):
    def once(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(sampled, "fit_whole", once)
    with pytest.raises(Interrupted) as caught:
        audit_tree(SEVEN, model="JC", jobs=1)
    assert by_clade(caught.value.result)["t0,t1"].posterior > 0.99


def test_ctrl_c_under_a_later_model_keeps_the_verdicts_under_the_first():
    with pytest.raises(Interrupted) as caught:
        audit_tree(SEVEN, model=["JC", "K80"], methods=["kh"], jobs=1, progress=interrupting(0.6))
    result = caught.value.result
    branch = by_clade(result)["t0,t1"]
    assert [support.verdict for support in branch.by_model] == ["stable", "unfinished"]
    assert not any("model_dependent" in note for note in annotations(result).values())
    [table] = [
        block for block in describe_audit(result).blocks if isinstance(block, terminal.Table)
    ]
    assert {len(row) for row in table.rows} == {len(table.columns)}


def test_a_job_too_large_for_memory_is_refused_at_once(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    ladder = "(" * 99 + "t0," + ",".join(f"t{j})" for j in range(1, 100)) + ";"
    path = write_fasta(tmp_path / "large.fa", simulated(ladder, 6000))
    cli("trees --model GTR+G16", path).assert_refused("GB of memory, and 0.1 GB is available")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--precision 0", "precision must be from"),
        ("--precision nan", "precision must be from"),
        ("--jobs 0", "at least one job"),
        ("--samples sample.txt", "must end in"),
        (f"--samples sample.nwk --candidates {SHAPE}", "not --candidates"),
        ("--model JC+H2 --by-class", "give --audit"),
        ("--model JC+H2 --by-class --taxa t0,t1,t2,t3 --samples sample.nwk", "--samples with"),
    ],
)
def test_refusals(cli, seven, monkeypatch, options, cause):
    monkeypatch.chdir(seven.parent)
    cli(f"trees {options}", seven).assert_refused(cause)
