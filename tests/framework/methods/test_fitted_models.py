"""Methods give the same answers whatever the source of the fits."""

import numpy as np
import pytest
from attrs import evolve
from scipy import special

import equallywrong as ew
from equallywrong.extending import Analysis, Method, Support, methods_named

TABLE = np.random.default_rng(0).normal(-5, 1, (60, 3))


def given_to_a_method(*arguments, **options):
    seen = []

    def compute(fitted):
        seen.append(fitted)
        found = fitted.evidence
        values = special.softmax(found.log_marginal / 2 + np.log(fitted.weights), axis=1)
        return Support(values, found.log_marginal_error, found.failed)

    ew.diagnose(*arguments, methods=[Method("tempered", "", compute)], resamples=20, **options)
    return seen[0]


def test_a_table_has_all_that_the_manual_promises_a_method():
    table = given_to_a_method(TABLE, names=["a", "b", "c"], parameters=[1, 2, 3])
    assert [model.name for model in table.models] == ["a", "b", "c"]
    assert not hasattr(table.models[0], "log_density")
    assert (list(table.weights), table.batch.n.tolist(), table.starts) == ([1] * 3, [60], None)
    assert table.parameter_counts.tolist() == [1, 2, 3]
    assert table.log_likelihood[0] == pytest.approx(TABLE.sum(axis=0))
    schwarz = TABLE.sum(axis=0) - np.log(60) / 2 * table.parameter_counts
    assert table.evidence.log_marginal[0] == pytest.approx(schwarz)
    assert table.evidence.posterior[0] == pytest.approx(special.softmax(schwarz))
    for fit, column in zip(table.fits, TABLE.T, strict=True):
        assert (fit.theta.shape, fit.converged.tolist()) == ((0, 1), [True])
        assert fit.pointwise.tolist() == [column.tolist()]
    assert table.rng("a").random() == table.rng("a").random() != table.rng("b").random()
    fewer = evolve(table, models=table.models[1:], weights=[1, 1])
    assert fewer.evidence.posterior[0] == pytest.approx(special.softmax(schwarz[1:]))


@pytest.mark.parametrize("method", ["cox", "per-site"])
def test_a_method_that_needs_models_refuses_a_table(method):
    with pytest.raises(ew.InputError, match=f"'{method}' needs the models themselves"):
        ew.diagnose(TABLE, methods=[method])


def test_a_table_refuses_a_repeated_name():
    with pytest.raises(ew.InputError, match="2 models are named 'a'"):
        ew.diagnose(TABLE, names=["a", "b", "a"])


def test_a_refit_is_an_analysis_of_the_new_counts():
    coins = ew.experiment("coin-intervals")
    counts = np.array([[10, 30], [25, 15]])
    refit = Analysis(coins.models, coins.weights, ew.Batch([0, 1], [20, 20])).refit(counts)
    direct = Analysis(coins.models, coins.weights, ew.Batch([0, 1], counts))
    assert refit.log_likelihood == pytest.approx(direct.log_likelihood)


def test_only_a_simulation_draws_fewer_resamples():
    coins, (kh,) = ew.experiment("fair-coin"), methods_named(["kh"])
    precise = Analysis(coins.models, coins.weights, ew.Batch([0, 1], [48, 52]))
    error = kh.compute(precise).error
    assert (kh.compute(evolve(precise, tolerance=ew.SIMULATION)).error == error).all()
    assert (kh.compute(evolve(precise, in_simulation=True)).error > 3 * error).all()
