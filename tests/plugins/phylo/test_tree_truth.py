from pathlib import Path

import numpy as np
import pytest

from equallywrong import InputError, classify, diagnose, experiment, forecast, run
from equallywrong_phylo import tree_experiment

APES = Path(__file__).parents[3] / "examples/data/apes.fasta"
APE_TREE = "((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));"
SEVEN = "((a:0.1,b:0.1):0.004,c:0.15,((d:0.1,e:0.1):0.05,(f:0.1,g:0.2):0.05):0.05);"


def test_a_fitted_tree_wins_with_ten_times_the_sites():
    fitted = tree_experiment(APE_TREE, APES, model="K80")
    assert fitted.sizes == (895, 8950)
    assert classify(fitted).winner == "Human,Chimpanzee"
    now, later = (forecast(fitted, n=n).row("best>0.95").value for n in fitted.sizes)
    assert now < 0.99 < later


def test_a_collapsed_branch_is_bad_under_the_right_model_and_ugly_under_a_wrong_one():
    star = "((a:0.2,b:0.2):0.1,c:0.2,d:0.2);"
    assert classify(tree_experiment(star, collapse=True)).behavior == "bad"
    wrong = tree_experiment(star, model="JC+G4", analysis="JC", collapse=True)
    assert classify(wrong).behavior == "ugly"


def test_a_tree_with_too_many_patterns_to_list_is_forecast_as_it_simulates():
    seven = tree_experiment(SEVEN)
    gap = classify(seven).pairs[0]
    assert 0 < gap.gap_error < 0.1 * gap.gap
    predicted, seen = (
        forecast(seven, n=3000).row("mean:a,b"),
        run(seven, n=3000, replicates=30).row("mean:a,b"),
    )
    assert abs(predicted.value - seen.value) < 4 * np.hypot(predicted.error, seen.error)
    assert classify(tree_experiment(SEVEN, collapse=True)).behavior == "bad"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tree": "((a,b),c,d);"}, "needs a length on every branch"),
        ({"tree": "(a:1,b:1,c:1,d:1);"}, "fully resolved"),
        ({"clade": "a,d"}, "No internal branch"),
        ({"clade": "a,z"}, "Unknown taxon 'z'"),
        ({"model": "JC", "analysis": "LG"}, "both be for nucleotides"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        experiment("your-tree", **settings)


@pytest.mark.parametrize(
    ("model", "analysis", "classes"),
    [("JC+G4", "JC", 51), ("K80", "JC+I", 136), ("JC", "HKY+FQ", 136), ("K80", "F81", 1024)],
)
def test_patterns_are_merged_only_where_no_model_tells_them_apart(model, analysis, classes):
    comparison = experiment("your-tree", model=model, analysis=analysis)
    truth, every = comparison.truth, 1 << np.indices([4] * 5).reshape(5, -1).T
    assert len(truth.points) == classes
    for tree in comparison.models:
        theta = np.random.default_rng(1).uniform(0.1, 0.6, (len(tree.parameters), 1))
        merged = np.repeat(tree.log_density(truth.points, theta), truth.multiplicity)
        assert np.sort(merged) == pytest.approx(np.sort(tree.log_density(every, theta)))


@pytest.mark.parametrize(("problem", "settings"), [("star-4", {"alpha": "inf"}), ("your-tree", {})])
def test_raw_patterns_are_not_taken_for_a_poor_fit_to_their_classes(problem, settings):
    comparison, rng = experiment(problem, **settings), np.random.default_rng(2)
    drawn = comparison.truth.draw(rng, 400, 1)
    states = np.log2(np.repeat(drawn.points, drawn.weights[0].astype(int), axis=0)).astype(int)
    relabelled = np.array([rng.permutation(4)[row] for row in states])
    result = diagnose(1 << relabelled, comparison, methods=(), resamples=20)
    assert result.fit is None or not result.fit.poor
