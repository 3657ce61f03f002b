"""Tables with more models than rows, and tables in several files."""

import numpy as np
import pytest
from scipy import special

import equallywrong as ew
from equallywrong.methods import rell, sampling_unit
from posteriors import all_subsets

TABLE, SIZES = all_subsets(np.random.default_rng(0), 60, 2048)


def column(result, method):
    return np.array([model.support[method] for model in result.models])


def test_every_subset_gets_its_schwarz_weight_and_bootstrap_share():
    result = ew.diagnose(TABLE, parameters=SIZES, independent=True)
    assert [method.name for method in result.methods] == ["posterior", "calibrated", "bootstrap"]
    schwarz = TABLE.sum(axis=0) - SIZES * np.log(60) / 2
    assert column(result, "posterior") == pytest.approx(special.softmax(schwarz))
    assert column(result, "bootstrap").sum() == pytest.approx(1)
    assert (result.winner, result.verdict) == (f"model{schwarz.argmax() + 1}", "unresolved")
    assert len(str(result).splitlines()) < 70


def test_bagged_is_the_plain_bootstrap_of_the_rows_and_says_that_it_is_not_refitted(cli, tmp_path):
    table = np.random.default_rng(1).normal(-2, 0.4, (40, 150)) + TABLE[:40, [7]]
    result = ew.diagnose(table, methods=["bagged"], independent=True)
    counts = np.random.default_rng(2).multinomial(40, [1 / 40] * 40, 20_000)
    expected = special.softmax(counts @ table, axis=1).mean(axis=0)
    assert column(result, "bagged") == pytest.approx(expected, abs=0.012)
    assert not result.refitted
    assert "bagged (RELL)" in str(result)
    assert "not refitted" in result.notices[-1]
    refitted = ew.diagnose(
        [0.3, -0.1, 0.5, 0.2] * 5, "balance-sign", methods=["bagged"], resamples=20
    )
    assert refitted.refitted
    assert "RELL" not in str(refitted)


def test_working_in_parts_changes_nothing_but_the_noise(monkeypatch):
    def run():
        methods = "bootstrap", "bagged", "kh", "sh", "au"
        return ew.diagnose(TABLE[:, :40], parameters=SIZES[:40], methods=methods, resamples=2000)

    whole = run()
    monkeypatch.setattr(rell, "BATCH_DRAWS", 40 * 300)
    monkeypatch.setattr(sampling_unit, "_CACHED_CELLS", 1)
    for a, b in zip(whole.models, run().models, strict=True):
        assert a.calibrated == pytest.approx(b.calibrated)
        for method, value in a.support.items():
            error = np.hypot(a.errors[method], b.errors[method])
            assert value == pytest.approx(b.support[method], abs=4 * error + 1e-9), method


def test_one_far_better_model_is_stable_and_its_copy_ties():
    table = np.c_[TABLE, TABLE[:, 2047] + 0.8]
    options = {"parameters": [3] * 2049, "methods": [], "resamples": 20}
    assert ew.diagnose(table, **options).verdict == "stable"
    table[:, 1] = table[:, -1]
    result = ew.diagnose(table, **options)
    assert (result.winner, result.tied_with) == ("model2", ("model2049",))


@pytest.mark.parametrize("effects", [(), (8, 6, 5), (300,)])
def test_a_wide_table_is_not_taken_for_a_transposed_one(effects):
    table, _ = all_subsets(np.random.default_rng(1), 50, 128, effects)
    result = ew.diagnose(table, methods=[], resamples=20)
    assert "Took the 128 columns for models" in result.notices[0]


@pytest.mark.parametrize("effects", [(8, 6, 5), (300,), (3000, 300, 30)])
@pytest.mark.parametrize("models", [8, 32])
def test_a_transposed_table_is_still_refused(effects, models):
    table, _ = all_subsets(np.random.default_rng(1), 300, models, effects)
    with pytest.raises(ew.InputError, match="transposed"):
        ew.diagnose(table.T)


def test_a_file_lists_the_parameters_of_a_wide_table(cli, tmp_path):
    header = ",".join(f"m{k}" for k in range(256))
    np.savetxt(tmp_path / "t.csv", TABLE[:, :256], "%.8f", ",", header=header, comments="")
    np.savetxt(tmp_path / "sizes.txt", SIZES[:256], "%d")
    line = "diagnose --format json --method bic --resamples 20 --parameters"
    data = cli(line, tmp_path / "sizes.txt", tmp_path / "t.csv").json()
    assert [model["parameters"] for model in data["models"]] == SIZES[:256].tolist()


@pytest.mark.parametrize("form", ["csv", "npy", "PhyML"])
def test_each_model_may_have_a_file_of_its_own(cli, tmp_path, form):
    files = [tmp_path / f"{name}_phyml_lk.{'npy' if form == 'npy' else 'txt'}" for name in "ab"]
    for file, values in zip(files, TABLE.T[[3, 5]], strict=True):
        if form == "npy":
            np.save(file, values)
        elif form == "csv":
            np.savetxt(file, values, header="loglik", comments="")
        else:
            rows = np.c_[np.arange(1, 61), np.exp(values)]
            np.savetxt(file, rows, ["%d", "%g"], header="Site   P(D|M)", comments="")
    data = cli("diagnose --format json --resamples 20", *files).json()
    found = {model["name"]: model["log_likelihood"] for model in data["models"]}
    assert found == pytest.approx({"a": TABLE[:, 3].sum(), "b": TABLE[:, 5].sum()}, abs=1e-3)
    assert data["unit"] == ("site" if form == "PhyML" else "observation")
