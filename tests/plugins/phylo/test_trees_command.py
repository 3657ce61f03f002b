from pathlib import Path

import pytest

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
TREES = "trees --model JC --branch-prior exponential:0.1 --format json"


def test_ape_quartet(cli):
    models = cli(f"{TREES} --taxa Human,Chimpanzee,Gorilla,Orangutan", APES).json()["models"]
    assert models[1]["name"] == "Human,Gorilla|Chimpanzee,Orangutan"
    assert [m["posterior"] for m in models] == pytest.approx([0.9964, 0, 0.0036], abs=0.001)
    marginals = [m["log_marginal"] for m in models]
    assert marginals == pytest.approx([-2420.09, -2432.32, -2425.72], abs=0.02)
    assert all(0 < m["log_likelihood"] - m["log_marginal"] < 20 for m in models)


def test_algae_quartet_keeps_its_gapped_columns(cli, outside_data):
    taxa = "Chlorella,Euglena,Anacystis_nidulans,Olithodiscus"
    models = cli(f"{TREES} --taxa {taxa}", outside_data / "algae.nex").json()["models"]
    assert [m["posterior"] for m in models] == pytest.approx([0.282, 0.718, 0], abs=0.006)


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "data.fasta"), ("", "empty"), (">a\nACGT\n>b\nACGT\n>c\nACGT\n>stub\nAC\n", "stub")],
)
def test_bad_alignments(cli, tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    if text is not None:
        Path("data.fasta").write_text(text)
    cli(TREES, "data.fasta").assert_refused(cause)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--taxa Human,Chimpanze,Gorilla,Gibbon", "'Chimpanzee'"),
        ("--taxa Human,Human,Gorilla,Gibbon", "Human"),
        ("--branch-prior exponential:-1", "exponential:-1"),
    ],
)
def test_bad_options(cli, options, cause):
    cli(f"{TREES} {options}", APES).assert_refused(cause)


def test_named_candidates_show_how_they_differ(cli):
    trees = [
        f"--candidates=(({pair}),{other},(Orangutan,Gibbon));"
        for pair, other in [("Human,Chimpanzee", "Gorilla"), ("Human,Gorilla", "Chimpanzee")]
    ]
    shown = " ".join(cli("trees --model JC", APES, *trees).out.split())
    assert "tree2 Human, Gorilla Human, Chimpanzee" in shown
