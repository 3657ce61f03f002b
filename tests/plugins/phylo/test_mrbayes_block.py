"""What a MrBayes block sets, what overrides it, and what is said of the rest."""

import re
from pathlib import Path

import pytest

from equallywrong import InputError
from equallywrong_phylo import compare_trees, read_alignment
from equallywrong_phylo.branch_priors import prior_name
from equallywrong_phylo.inference.inputs import prepare_inputs

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
DNA = "AAGTACGTACGT", "ACGTACGTACGA", "ACGTACCTACTT", "ATGTACCTAGGT", "AGGTTCGTACGT", "ACGTACGAACGT"
PROTEIN = "MLEFPQMLEFPQ", "MLEFPIMLEFPQ", "MLEYPQMLEFPQ", "MIEFPQMLDFPQ"
THREE = "charset x=1-3; charset y=4-8; charset z=9-.; partition p=3:x,y,z; set partition=p;"
APART = "unlink statefreq=(all) revmat=(all) tratio=(all) shape=(all); prset ratepr=variable;"


@pytest.fixture
def nexus(tmp_path):
    def write(block, rows=DNA, datatype="dna"):
        matrix = "\n".join(f"{name} {row}" for name, row in zip("ABCDEF", rows, strict=False))
        (path := tmp_path / "data.nex").write_text(
            f"#NEXUS\nbegin data; dimensions ntax={len(rows)} nchar={len(rows[0])};\n"
            f"format datatype={datatype}; matrix\n{matrix}\n; end;\nbegin mrbayes; {block} end;"
        )
        return path

    return write


def prepared(path, taxa=None, model=None, partitions=None, unlinked=False, prior=None, **options):
    return prepare_inputs(path, taxa, model, partitions, unlinked, prior, **options)


def parts(inputs):
    sites = inputs.by_model[0].sites
    return [(part.name, size) for part, size in zip(sites.parts, sites.sizes, strict=True)]


def unfollowed(inputs):
    found = (re.search(r"not followed.*?: (.*)\.", notice) for notice in inputs.notices)
    return next((one[1].split("; ") for one in found if one), [])


@pytest.mark.parametrize(
    ("block", "model"),
    [
        ("mcmc ngen=10;", "F81"),
        ("charset x = 1-3;", "GTR+G4"),
        ("LSET Nst = 2 Rates = PropInv;", "HKY+I"),
        ("ls nst=6 ra=invg ngam=6 nucmodel=4by4 covarion=no;", "GTR+I+G6"),
        ("prset statefreqpr = fixed (equal);", "JC"),
        ("lset nst=2; prs statef=fix(eq) tratiopr=beta(1.0, 1.0);", "K80"),
        ("lset nst=6 rates=g; prset statefreqpr=fixed(emp) shapepr=exp(1);", "GTR+F+G4"),
        ("lset nst=6; prset statefreqpr=fixed(equal);", "SYM"),
        ("lset nst=6; prset shapepr=uniform(0,50);", "GTR"),
        (f"lset nst=6; {THREE} lset rates=gamma;", "F81+G4"),
    ],
)
def test_models(nexus, block, model):
    inputs = prepared(nexus(block))
    assert (parts(inputs), unfollowed(inputs)) == ([(model, 12)], [])
    assert not inputs.alignment.notices


@pytest.mark.parametrize(
    ("block", "model"),
    [
        ("lset rates=gamma;", "Poisson+G4"),
        ("prset aamodel=fixed(jones) statefreqpr=fixed(empirical);", "JTT"),
        ("prset aamodelpr=fixed(equalin);", "Poisson+FO"),
    ],
)
def test_protein_models(nexus, block, model):
    inputs = prepared(nexus(block, PROTEIN, "protein"))
    assert (parts(inputs), unfollowed(inputs)) == ([(model, 12)], [])


@pytest.mark.parametrize(
    ("value", "prior"),
    [
        ("unconstrained:exponential(20)", "exponential:0.05"),
        ("Uncons : Unif(0.0, 5)", "uniform:5"),
        ("unconstrained:gammadir(1,0.1,1,1)", "gamma-dirichlet"),
        ("unconstrained:gammadir(1,2,1,1)", "gamma-dirichlet:0.5"),
    ],
)
def test_branch_priors(nexus, value, prior):
    path = nexus(f"prset brlenspr={value};")
    assert (prior_name(prepared(path).prior), unfollowed(prepared(path))) == (prior, [])
    assert prior_name(prepared(path, prior="gamma-dirichlet").prior) == "gamma-dirichlet"


@pytest.mark.parametrize(
    ("block", "fixed"),
    [
        ("lset nst=2; prset tratiopr=fixed(3);", {"kappa": [3]}),
        (
            "lset rates=invg; prset shapepr=fix(0.5) pinvarpr=fix(.2);",
            {"alpha": [0.5], "invariant": [0.2]},
        ),
        ("prset statefreqpr=fixed(0.1, 0.2, 0.3, 0.4);", {"frequencies": [0.1, 0.2, 0.3, 0.4]}),
    ],
)
def test_fixed_values(nexus, block, fixed):
    inputs = prepared(nexus(block))
    [part] = inputs.by_model[0].sites.parts
    assert dict(part.fixed) == {key: pytest.approx(values) for key, values in fixed.items()}
    assert unfollowed(inputs) == []


def test_a_matrix_that_we_lack_is_refused_by_name(nexus):
    with pytest.raises(InputError, match=r"GTR20.* is not supported"):
        prepared(nexus("prset aamodelpr=fixed(gtr);", PROTEIN, "protein"))


def test_mixed_data_are_divided_by_type(nexus):
    rows = [
        f"{states}{row}" for states, row in zip(["000", "011", "120", "101"], DNA, strict=False)
    ]
    mixed = "mixed(standard:1-3,dna:4-15)"
    block = "lset app=(1) rates=gamma; lset nst=6 rates=invgamma; exclude 1 15;"
    inputs = prepared(nexus(block + APART, rows, mixed))
    assert (parts(inputs), unfollowed(inputs)) == ([("Mk+G4+ASC", 2), ("GTR+I+G4", 11)], [])
    assert inputs.alignment.missing.shape == (4, 13)
    inputs = prepared(nexus(f"{THREE} lset coding=informative; {APART}", rows, mixed))
    assert parts(inputs) == [("Mk+ASC", 3), ("F81", 5), ("F81", 7)]
    assert unfollowed(inputs) == ["lset coding=informative"]
    assert parts(prepared(nexus("lset coding=all;", rows, mixed)))[0] == ("Mk", 3)
    with pytest.raises(InputError, match="one data type"):
        prepared(nexus("partition p = 2: 1-4, 5-.; set partition=p;", rows, mixed))


def test_each_partition_has_its_model(nexus):
    inputs = prepared(nexus(f"{THREE} lset app=(1,3) nst=2 app=(2) nst=6 rates=gamma; {APART}"))
    assert (parts(inputs), unfollowed(inputs)) == ([("HKY", 3), ("GTR+G4", 5), ("HKY", 4)], [])
    assert "x (HKY), y (GTR+G4), z (HKY)" in inputs.notices[0]


def test_the_last_partition_that_is_set_applies(nexus):
    sets = f"{THREE} part q = 2: 1-.\\2, 2-.\\2; set part=q;"
    assert parts(prepared(nexus(f"{sets} {APART} mcmc;"))) == [("F81", 6)] * 2
    assert parts(prepared(nexus(f"{sets} set partition=default; {APART} mcmc;"))) == [("F81", 12)]


def test_partitions_that_share_everything_are_one(nexus):
    assert parts(prepared(nexus(f"{THREE} lset nst=2; unlink revmat=(all);"))) == [("HKY", 12)]
    inputs = prepared(nexus(f"{THREE} lset nst=2; unlink tratio=(all); link tratio=(1,3);"))
    assert parts(inputs) == [("HKY", 7), ("HKY", 5)]
    assert [text.split(" (")[0] for text in unfollowed(inputs)] == [
        "linked statefreq",
        "prset ratepr=fixed, the default",
    ]


def test_unlinked_branch_lengths(nexus):
    inputs = prepared(nexus(f"{THREE} unlink brlens=(all) statefreq=(1-3); mcmc;"))
    assert (inputs.by_model[0].sites.length_sets, unfollowed(inputs)) == (3, [])
    inputs = prepared(nexus(f"{THREE} {APART} unlink brlens=(1); mcmc;"))
    assert inputs.by_model[0].sites.length_sets == 1
    assert "only some partitions" in unfollowed(inputs)[0]


@pytest.mark.parametrize(
    "command",
    [
        "lset nst=mixed",
        "lset nucmodel=codon",
        "lset rates=lnorm",
        "lset covarion=yes",
        "prset shapepr=uniform(0,50)",
        "prset statefreqpr=dirichlet(4,3,2,1)",
        "prset topologypr=constraints(a,b)",
        "prset brlenspr=clock:uniform",
        "prset brlenspr=unconstrained:gammadir(1,1,0.7,0.5)",
        "prset ratepr=dirichlet(1,2)",
        "ctype ordered: 1",
        "mcmc data=no",
        "frobnicate 3",
    ],
)
def test_what_is_not_followed_is_named(nexus, command):
    inputs = prepared(nexus(f"log start; lset rates=gamma; {command}; sumt burnin=5;"))
    assert unfollowed(inputs) == [command]


def test_commands_after_the_last_chain_do_not_apply(nexus):
    inputs = prepared(nexus("lset nst=2; mcmc; delete A; sumt;"))
    assert (len(inputs.alignment.names), len(unfollowed(inputs))) == (6, 1)


def test_excluded_sites_are_gone_and_the_rest_keep_their_numbers(nexus):
    inputs = prepared(nexus(f"{THREE} excl x 4 11-.; inc 12; {APART} mcmc;"))
    [data] = inputs.by_model
    assert parts(inputs) == [("F81", 4), ("F81", 3)]
    assert [data.labels[row] for row in data.pattern_of] == ["5", "6", "7", "8", "9", "10", "12"]
    assert inputs.alignment.states.shape == (6, 7)
    assert inputs.sampling.group_names == ("y", "z")
    assert inputs.sampling.groups.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert "Excluded: sites 1-4, 11" in inputs.notices[0]


@pytest.mark.parametrize(
    "block",
    ["del 2 - 3;", "delete b 'C';", "taxset far = B 3; delete far;", "del all; rest 1 4-.;"],
)
def test_deleted_taxa(nexus, block):
    assert prepared(nexus(block)).alignment.names == tuple("ADEF")
    assert prepared(nexus(block), taxa=list("DCBA")).alignment.names == tuple("DCBA")


def test_the_outgroup_roots_the_trees_unless_it_is_left_out(nexus):
    path, options = nexus("outgroup 3;"), {"model": "JC", "challenge": False}
    assert compare_trees(path, taxa=list("ABCD"), **options).outgroup == ("C",)
    assert compare_trees(path, taxa=list("ABCD"), outgroup="B", **options).outgroup == ("B",)
    assert compare_trees(path, taxa=list("ABDE"), **options).outgroup == ()


def test_options_override(nexus, tmp_path):
    path = nexus(f"{THREE} exclude 1; lset app=(1) nst=2; lset app=(2,3) nst=mixed; {APART}")
    inputs = prepared(path, model="JC")
    assert (parts(inputs), unfollowed(inputs)) == ([("JC", 2), ("JC", 5), ("JC", 4)], [])
    (halves := tmp_path / "halves").write_text("DNA, a = 1-3\nK80, b = 4-12")
    assert parts(prepared(path, partitions=halves)) == [("HKY", 2), ("K80", 9)]
    halves.write_text("DNA, a = 1-6\nDNA, b = 7-12")
    assert "its several models for the sites of a" in unfollowed(prepared(path, partitions=halves))
    ignored = prepared(path, ignore_block=True)
    assert parts(ignored) == [("GTR+G4", 12)]
    assert ignored.alignment.notices == ("The MrBayes block was not applied.",)


def test_a_block_in_the_partition_file_applies(tmp_path):
    (path := tmp_path / "run.nex").write_text(f"begin mrbayes; {THREE} lset app=(2) nst=2; end;")
    assert parts(prepared(APES, partitions=path)) == [("F81", 3), ("HKY", 5), ("F81", 887)]


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("exclude 5-13;", "beyond the alignment's 12 sites"),
        ("exclude all;", "excludes every site"),
        ("delete Z;", "'Z' is no taxon"),
        ("taxset t = t; delete t;", "'t' is no taxon"),
        ("delete 1-3;", "there are 3"),
        ("lset applyto=(2) nst=6;", "'set partition' missing"),
        ("partition p = 2: 1-3, 5-12; set partition=p;", "No partition has site 4"),
        ("set partition=p;", "Unknown partition 'p'"),
    ],
)
def test_refusals_name_the_way_out(nexus, block, cause):
    with pytest.raises(InputError, match=re.escape(cause) + ".*--ignore-block"):
        prepared(nexus(block))
    assert parts(prepared(nexus(block), ignore_block=True)) == [("GTR+G4", 12)]


def test_the_result_is_that_of_the_data_and_options_that_the_block_stands_for(nexus, tmp_path, cli):
    rows = [line for line in APES.read_text().replace("\n", "\t").split(">") if line]
    rows = ["".join(row.split()[1:]) for row in rows]
    path = nexus(
        "exclude 301-.; delete E; prset statefreqpr=fixed(equal) brlenspr=uncons:exp(5);"
        "lset covarion=yes;",
        rows,
    )
    (plain := tmp_path / "plain.fa").write_text(
        "".join(f">{name}\n{row[:300]}\n" for name, row in zip("ABCD", rows, strict=False))
    )
    trees = ["((A,B),C,(D,E));", "((A,C),B,(D,E));"]
    expected = compare_trees(
        plain,
        [tree.replace("(D,E)", "D") for tree in trees],
        model="JC",
        branch_prior="exponential:0.2",
    )
    found = compare_trees(read_alignment(path), trees)
    assert [model.log_marginal for model in found.diagnosis.models] == pytest.approx(
        [model.log_marginal for model in expected.diagnosis.models], abs=1e-6
    )
    report = cli("trees --format json", path).json()
    assert report["branch_prior"] == "exponential:0.2"
    assert "lset covarion=yes" in report["notices"][1]
    report = cli("trees --format json --ignore-block --model JC", path).json()
    assert (report["branch_prior"], len(report["models"])) == ("gamma-dirichlet", 15)
