"""Genes as the unit of a tree's verdict."""

import numpy as np
import pytest
from attrs import evolve

from equallywrong_phylo import audit_tree, compare_trees, read_alignment
from equallywrong_phylo.genes import find_genes
from equallywrong_phylo.partitions import Partition
from verdict_data import quartet_genes

TREE = "((a,b),c,d);"


@pytest.fixture(scope="module")
def conflicting():
    """Twelve genes with a strong signal each, of which a few more favour one tree."""
    return quartet_genes(np.random.default_rng(7), [400] * 12, lambda: 0.3, share=0.45)


def fasta(alignment, sites):
    rows = np.array(list(" AC G   T"))[alignment.states[:, sites]]
    return "".join(
        f">{name}\n{''.join(row)}\n" for name, row in zip(alignment.names, rows, strict=True)
    )


def test_conflicting_genes_are_stable_only_if_their_sites_are_taken_as_independent(conflicting):
    alignment, genes = conflicting
    options = {"independent": True}, {"groups": genes}, {}
    found = [compare_trees(alignment, model="JC", **o).diagnosis for o in options]
    assert [one.verdict for one in found] == ["stable", "overconfident", "overconfident"]
    assert [one.dependence.unit for one in found] == ["site", "gene", "site"]
    assert found[1].flip_chance > 0.1 > 0.01 > found[0].flip_chance
    assert found[1].rivals == "distinct"


def test_the_genes_leads_are_those_of_their_sites_under_any_partitions(conflicting):
    alignment, genes = conflicting
    codons = [Partition(f"pos{k + 1}", np.arange(k, len(genes), 3)) for k in range(3)]
    plain, split = (
        compare_trees(alignment, model="JC", groups=genes, partitions=p).diagnosis
        for p in (None, codons)
    )
    leads = [[group.lead for group in one.dependence.groups] for one in (plain, split)]
    fits = sorted(model.log_likelihood for model in plain.models)
    assert sum(leads[0]) == pytest.approx(fits[-1] - fits[-2])
    assert leads[1] == pytest.approx(leads[0], abs=1)


def test_a_folder_a_file_of_groups_and_charsets_agree(cli, tmp_path, conflicting):
    alignment, genes = conflicting
    (folder := tmp_path / "genes").mkdir()
    for g in range(12):
        (folder / f"g{g}.fa").write_text(fasta(alignment, genes == g))
    (whole := tmp_path / "all.fa").write_text(text := fasta(alignment, slice(None)))
    ranges = [f"g{g} = {400 * g + 1}-{400 * g + 400}" for g in range(12)]
    (groups := tmp_path / "genes.txt").write_text("\n".join(f"DNA, {r}" for r in ranges))
    (nexus := tmp_path / "all.nex").write_text(
        "#NEXUS\nbegin data; dimensions ntax=4 nchar=4800; format datatype=dna; matrix\n"
        f"{text.replace(chr(10), ' ').replace('>', chr(10))}\n; end;\n"
        f"begin sets; {''.join(f'charset {r}; ' for r in ranges)}end;\n"
    )
    words, picture = f"trees --model JC --format json --audit {TREE}", tmp_path / "genes.svg"
    found = [
        cli(words, *more).json()
        for more in ([folder, "--plot-genes", picture], [whole, "--groups", groups], [nexus])
    ]
    assert found[0]["dependence"] == {"basis": "groups", "unit": "gene", "count": 12}
    assert found[0]["branches"] == found[1]["branches"] == found[2]["branches"]
    assert "g11" in picture.read_text()


def test_the_odd_and_even_turtle_genes_do_not_contradict_each_other(outside_data):
    alignment = read_alignment(outside_data / "turtle.fa")
    genes, _ = find_genes(alignment, outside_data / "turtle.nex", None)
    tree = (outside_data / "turtle.trees").read_text().split()[1]
    verdicts = []
    for half in genes.of_site % 2 == 0, genes.of_site % 2 == 1:
        some = evolve(alignment, states=alignment.states[:, half])
        branches = audit_tree(some, tree, model="GTR+F+G4", groups=genes.of_site[half]).branches
        verdicts += [b.verdict for b in branches if {"caiman", "caretta"} < {*b.clade}]
    assert len(verdicts) == 2
    assert {*verdicts} != {"stable", "refuted"}


def test_a_gene_that_lacks_one_of_four_taxa_counts_for_neither_side(conflicting):
    alignment, genes = conflicting
    states = alignment.states.copy()
    states[2, genes < 3] = 15
    gappy = evolve(alignment, states=states)
    (branch,) = audit_tree(gappy, "((a,c),b,d);", model="JC", groups=genes).branches
    compared = compare_trees(gappy, model="JC", groups=genes).diagnosis
    for found in branch.by_model[0].dependence, compared.dependence:
        assert [group.decisive for group in found.groups] == [False] * 3 + [True] * 9
        assert found.favouring + found.opposing == 9
        assert found.carried_by
