from pathlib import Path

from equallywrong_phylo import audit_tree, compare_trees

APES = Path(__file__).parents[3] / "examples/data/apes.fasta"


def test_results_on_trees_display_as_tables():
    taxa = ["Human", "Chimpanzee", "Gorilla", "Orangutan"]
    assert "0.996" in compare_trees(APES, taxa=taxa, model="JC")._repr_html_()
    audit = audit_tree(APES, "((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));", model="JC")
    assert "<table" in audit._repr_html_()
