"""Bayesian fits as they come: arrays, ArviZ objects, NetCDF and CmdStan files."""

import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import equallywrong as ew
from posteriors import Regression

X, Z, NOISE = np.random.default_rng(4).normal(size=(3, 60))
Y = (X + Z + NOISE) / np.sqrt(2)
FITS = {"x": Regression.sampled(Y, X, seed=1), "z": Regression.sampled(Y, Z, seed=2)}
MATRICES = {name: fit.matrix for name, fit in FITS.items()}
SCHOOL = np.repeat([f"school {i}" for i in range(10)], 6)


def diagnose(data, **options):
    return ew.diagnose(data, **{"methods": [], "resamples": 200} | options)


def elpds(result):
    return [model.loo.elpd_loo for model in result.models]


@pytest.fixture(scope="module")
def reference():
    return diagnose({name: fit.tree() for name, fit in FITS.items()})


def test_leave_one_out_equals_its_closed_form(reference):
    for model, fit in zip(reference.models, FITS.values(), strict=True):
        assert 0.02 < model.loo.elpd_loo_error < 0.2
        assert model.loo.elpd_loo == pytest.approx(
            fit.exact_loo.sum(), abs=3 * model.loo.elpd_loo_error
        )
        assert model.loo.p_loo == pytest.approx(2, abs=0.6)
    assert (reference.n, reference.failed, reference.posterior_from) == (60, (), "pseudo-BMA")
    assert [m.posterior for m in reference.models] == pytest.approx(
        special.softmax(elpds(reference))
    )


def test_the_figures_equal_those_of_az_compare(reference):
    """As ArviZ 1.3.0 gives them for these draws."""
    assert elpds(reference) == pytest.approx([-87.0668, -80.8412], abs=1e-3)
    behind = max(reference.models, key=lambda model: model.loo.elpd_diff).loo
    assert (behind.elpd_diff, behind.elpd_diff_se) == pytest.approx((6.2255, 5.6055), abs=1e-3)


def test_the_monte_carlo_error_is_that_between_runs():
    runs = [Regression.sampled(Y[:20], X[:20], seed=seed).matrix for seed in range(30)]
    fits = [model.loo for model in diagnose(runs).models]
    stated = np.mean([fit.elpd_loo_error for fit in fits])
    assert np.std([fit.elpd_loo for fit in fits]) == pytest.approx(stated, rel=0.35)


FORMS = {
    "matrix": lambda fit, path: fit.matrix,
    "chains": lambda fit, path: fit.log_likelihood,
    "draws first": lambda fit, path: fit.log_likelihood.swapaxes(0, 1),
    "single precision": lambda fit, path: fit.matrix.astype(np.float32),
    "data array": lambda fit, path: fit.tree()["log_likelihood"]["y"].transpose("row", ...),
    "stacked": lambda fit, path: (
        fit.tree()["log_likelihood"].to_dataset().stack(sample=["chain", "draw"])
    ),
    "NetCDF": lambda fit, path: fit.tree().to_netcdf(f"{path}.nc") or f"{path}.nc",
    "npy": lambda fit, path: np.save(path, fit.matrix) or f"{path}.npy",
    "CSV": lambda fit, path: np.savetxt(f"{path}.csv", fit.matrix, "%.7f", ",") or f"{path}.csv",
    "CmdStan": lambda fit, path: fit.write_chains(path.parent, path.name),
    "warm-up": lambda fit, path: fit.write_chains(path.parent, path.name, warmup=7),
    "folder": lambda fit, path: path.mkdir() or fit.write_chains(path, "output")[0].parent,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(form, tmp_path, reference):
    result = diagnose({name: FORMS[form](fit, tmp_path / name) for name, fit in FITS.items()})
    assert elpds(result) == pytest.approx(elpds(reference), abs=2e-3)
    assert (result.n, result.verdict, result.winner) == (60, reference.verdict, reference.winner)


def test_an_archive_holds_a_fit_under_each_name(tmp_path, reference):
    np.savez(tmp_path / "fits.npz", **MATRICES)
    assert elpds(diagnose(tmp_path / "fits.npz")) == pytest.approx(elpds(reference), abs=2e-3)


def test_the_command_joins_chains_and_labels_its_figures(cli, tmp_path, reference):
    files = [file for name, fit in FITS.items() for file in fit.write_chains(tmp_path, name)]
    data = cli(
        "diagnose --format json --method bagged --resamples 99", *files[::2], *files[1::2]
    ).json()
    assert [model["name"] for model in data["models"]] == ["x", "z"]
    assert [m["elpd_loo"] for m in data["models"]] == pytest.approx(elpds(reference), abs=1e-4)
    assert (data["posterior_from"], data["refitted"]) == ("pseudo-BMA", False)
    assert set(data["rests_on"].values()) == {"leave-one-out"}
    text = cli("diagnose --resamples 99", *files).out
    assert "with pseudo-BMA weight" in text
    assert "log-likelihood" not in text
    cli("diagnose", *files[:2]).assert_refused("chains of one model's posterior draws")
    cli("diagnose --method aic", *files).assert_refused("needs maximised likelihoods")


def test_the_verdict_is_on_the_users_own_posterior(cli, tmp_path, reference):
    for name, fit in FITS.items():
        fit.tree().to_netcdf(tmp_path / f"{name}.nc")
    files = tmp_path / "x.nc", tmp_path / "z.nc"
    for given, winner, verdict in ("-90,-95", "x", "overconfident"), ("-90,-89", "z", "unresolved"):
        data = cli("diagnose --format json --resamples 99 --log-marginals", given, *files).json()
        assert (data["winner"], data["verdict"], data["posterior_from"]) == (
            winner,
            verdict,
            "given",
        )
        assert data["rests_on"]["posterior"] == "marginal"
    assert data["models"][1]["posterior"] == pytest.approx(special.expit(1))
    assert data["models"][1]["log_marginal_error"] is None
    assert data["models"][1]["calibrated"] == pytest.approx(reference.models[1].calibrated)
    cli("diagnose --log-marginals -90", *files).assert_refused("not 1, in this order: x, z")
    cli("diagnose --log-marginals -90,nan", *files).assert_refused("of z must be a finite")


def test_repeated_log_marginals_give_an_error():
    smc = np.array([[np.nan, np.nan, -90.2], [np.nan, -89.8]], dtype=object)
    x, z = diagnose(MATRICES, log_marginals={"z": -90, "x": smc}).models
    assert (x.log_marginal, x.log_marginal_error, z.log_marginal) == pytest.approx((-90, 0.2, -90))
    assert x.errors["posterior"] == pytest.approx(0.2 / 4)


def test_groups_come_from_a_coordinate_a_dimension_or_a_file(cli, tmp_path):
    expected = diagnose(MATRICES, groups=SCHOOL).dependence
    trees = [fit.tree(school=SCHOOL) for fit in FITS.values()]
    dimensions = "chain", "draw", "school", "pupil"
    panels = [
        xr.DataArray(fit.log_likelihood.reshape(2, -1, 10, 6), {"school": SCHOOL[::6]}, dimensions)
        for fit in FITS.values()
    ]
    for fits in trees, panels:
        found = diagnose(fits, groups="school").dependence
        assert [g.name for g in found.groups] == [g.name for g in expected.groups]
        assert [g.lead for g in found.groups] == pytest.approx(
            [g.lead for g in expected.groups], abs=1e-3
        )
    with pytest.raises(ew.InputError, match="Did you mean 'school'"):
        diagnose(trees, groups="schools")
    files = [file for name, fit in FITS.items() for file in fit.write_chains(tmp_path, name)]
    (tmp_path / "schools.csv").write_text("\n".join(["school", *SCHOOL]))
    outcome = cli(
        "diagnose --format json --resamples 99 --groups", tmp_path / "schools.csv", *files
    )
    assert outcome.json()["dependence"]["count"] == 10
    cli("diagnose --groups school", *files).assert_refused("a file with a label on each line")


def test_bad_pareto_k_is_a_failure_that_names_the_observation(cli, tmp_path):
    far = np.r_[X[:16], 60, X[17:]]
    np.save(tmp_path / "far.npy", Regression.sampled(Y, far).matrix)
    np.save(tmp_path / "z.npy", MATRICES["z"])
    outcome = cli("diagnose --resamples 99 --format csv", tmp_path / "far.npy", tmp_path / "z.npy")
    assert outcome.status == 1
    assert "1 of far's 60 observations (17)" in outcome.err
    assert "precision: leave-one-out of far." in outcome.err


def test_a_lead_that_failed_importance_sampling_gives_is_not_stable():
    """A mean for each observation predicts nothing, but seems to."""
    y = 2 * np.random.default_rng(0).normal(size=150)
    saturated = Regression.sampled(y, *np.eye(150)[1:]).matrix
    result = diagnose([Regression.sampled(y).matrix, saturated])
    assert result.models[0].loo.elpd_diff > 2 * result.models[0].loo.elpd_diff_se
    assert (result.winner, result.failed) == ("model2", ("leave-one-out of model2",))
    assert result.verdict != "stable"


def test_chains_that_disagree_fail():
    stuck = FITS["x"].log_likelihood - [[[0]], [[0.1]]]
    result = diagnose([stuck, FITS["z"].log_likelihood])
    assert result.failed == ("leave-one-out of model1",)
    assert "chains disagree" in str(result)


def test_a_useless_parameter_is_no_stable_loss():
    """Its cost is some 25 of `az.compare`'s standard errors, since it is nearly constant."""
    y = np.tile([-1.0, 1.0], 50)
    fits = [Regression.sampled(y).matrix, Regression.sampled(y, np.repeat([-1.0, 1.0], 50)).matrix]
    result = diagnose(fits)
    assert result.models[1].loo.elpd_diff > 5 * result.models[1].loo.elpd_diff_se
    assert (result.verdict, result.rivals) == ("unresolved", "nested")
    assert diagnose(fits, log_marginals=[-150, -154]).verdict == "simpler"


def test_a_real_lead_is_stable_and_a_model_may_have_no_parameters():
    y = 3 * X + NOISE
    fixed = np.tile(-(y**2 + np.log(2 * np.pi)) / 2, (100, 1))
    result = diagnose([fixed, Regression.sampled(y, X).matrix])
    assert (result.verdict, result.failed) == ("stable", ())
    assert result.models[0].loo.elpd_loo == pytest.approx(fixed[0].sum())


def test_the_result_of_az_loo_is_taken_as_it_is():
    class ELPDData:
        scale, n_samples, p_loo, pareto_k = "deviance", 4000, 2.0, np.zeros(60)

        def __init__(self, fit):
            self.loo_i = xr.DataArray(-2 * fit.exact_loo, dims="row")

    result = diagnose([ELPDData(fit) for fit in FITS.values()])
    assert elpds(result) == pytest.approx([fit.exact_loo.sum() for fit in FITS.values()])
    assert "elpd_loo" in str(result)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("options", [{}, {"independent": True}, {"columns": ["x", "z"]}])
def test_flattened_draws_are_refused(order, options):
    with pytest.raises(ew.InputError, match="600 posterior draws of 60 observations"):
        diagnose({name: matrix.ravel(order) for name, matrix in MATRICES.items()}, **options)


@pytest.mark.parametrize("order", "CF")
def test_flattened_draws_of_a_large_model_are_refused(order):
    extra = np.random.default_rng(0).normal(size=(25, 60))
    table = [Regression.sampled(Y, x, *extra).matrix.ravel(order) for x in (X, Z)]
    with pytest.raises(ew.InputError, match="flattened"):
        diagnose(np.transpose(table))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("draws", [40, 400])
def test_flattened_draws_that_fit_every_observation_alike_are_refused(order, draws):
    """Logistic regressions of a balanced outcome, with their coefficients at about 0."""
    rng, signs, table = np.random.default_rng(0), np.resize([-1, 1], 60), []
    for x in X, Z:
        linear = rng.normal(0, 2 / np.sqrt(60), (draws, 2)) @ [np.ones(60), x]
        table.append(special.log_expit(signs * linear).ravel(order))
    with pytest.raises(ew.InputError, match="flattened"):
        diagnose(np.transpose(table))


def test_long_tables_of_draws_are_refused_in_any_order(cli, tmp_path):
    arrays = {name: fit.tree()["log_likelihood/y"][:, :30] for name, fit in FITS.items()}
    long = xr.Dataset(arrays).to_dataframe().sample(frac=1, random_state=0)
    apart = {name: long[[name]] for name in arrays}
    cause = "60 posterior draws of 60 observations"
    for data in long, long.reset_index(), dict(long.items()), apart:
        with pytest.raises(ew.InputError, match=cause):
            diagnose(data, columns=None if data is apart else ["x", "z"])
    long.to_csv(tmp_path / "long.csv")
    done = cli("diagnose --columns x,z", tmp_path / "long.csv")
    assert done.status == 2
    assert cause in " ".join(done.err.split())


def test_frames_of_draws_give_only_their_log_likelihoods(tmp_path):
    names = [f"log_lik[{i + 1}]" for i in range(60)]
    stan = [pd.DataFrame(m, columns=names).assign(lp__=m.sum(1), b=1.0) for m in MATRICES.values()]
    index = pd.MultiIndex.from_product([range(2), range(300)], names=["chain", "draw"])
    wide = [pd.DataFrame(m, index).reset_index() for m in MATRICES.values()]
    for frame, file in zip(wide, files := [tmp_path / "x.csv", tmp_path / "z.csv"], strict=True):
        frame.to_csv(file, index=False)
    expected = elpds(diagnose(MATRICES))
    for data in stan, wide, files:
        assert elpds(diagnose(data)) == pytest.approx(expected)
    with pytest.raises(ew.InputError, match="no log-likelihood"):
        diagnose([frame[["lp__", "b"]] for frame in stan])


def test_observations_may_be_called_samples():
    dims = "chain", "draw", "sample"
    result = diagnose([xr.DataArray(fit.log_likelihood, dims=dims) for fit in FITS.values()])
    assert result.n == 60
    assert elpds(result) == pytest.approx(elpds(diagnose(MATRICES)), abs=0.05)


def test_seasons_and_clusters_are_not_flattened_draws():
    rng, months = np.random.default_rng(0), np.arange(6000) * np.pi / 6
    noise = rng.normal(size=6000)
    for residuals in (
        2 + 1.5 * np.sin(months) + 0.7 * noise + [[0], [0.2]],
        2 * np.sin(np.add(months, [[0], [1]])) + noise,
        2 * np.repeat(rng.normal(size=(2, 500)), 12, axis=1) + noise,
    ):
        assert diagnose(-1 - residuals.T**2 / 2).n == 6000


def test_sorted_tiled_and_grouped_rows_are_not_flattened_draws():
    rng = np.random.default_rng(0)
    subjects = np.repeat(rng.normal(size=10), 200) + rng.normal(size=2000)
    for y in np.sort(subjects), np.tile(np.arange(10.0) / 5, 200), subjects:
        assert diagnose({"a": -1 - y**2 / 2, "b": -1 - (y - 0.2) ** 2 / 2}).n == 2000
    table = {name: matrix.ravel() for name, matrix in MATRICES.items()}
    assert diagnose(table, groups=np.tile(np.arange(60), 600)).verdict != "stable"


def two_variables():
    tree = FITS["z"].tree()
    tree["log_likelihood/w"] = tree["log_likelihood/y"] - 1
    return tree


def test_one_of_several_variables_is_named(tmp_path, reference):
    chains = FITS["x"].write_chains(tmp_path, "x", variable="y")
    result = diagnose([chains, two_variables()], variable="y")
    assert elpds(result) == pytest.approx(elpds(reference), abs=1e-4)


@pytest.mark.parametrize(
    ("rival", "cause"),
    [
        (
            lambda: Regression.sampled(Y[1:], Z[1:]).tree(),
            "different observations: they have 60 and 59",
        ),
        (lambda: Regression.sampled(2 * Y, Z).tree(), "observation 1 is .* Jacobian"),
        (lambda: Regression.sampled(Y[::-1], Z[::-1]).tree(), "different orders"),
        (lambda: FITS["z"].tree().drop_nodes("log_likelihood"), "model2: .*compute_log_likelihood"),
        (two_variables, "several log-likelihoods: y, w"),
        (lambda: MATRICES["z"].T, "transpose it"),
        (lambda: MATRICES["z"][:20], "at least 50"),
        (lambda: np.where(np.arange(60) == 2, np.nan, MATRICES["z"]), "observation 3 .* nan"),
        (lambda: FITS["z"].exact_loo, "in the same way"),
        (lambda: {"y": MATRICES["z"]}, "a dict has no log-likelihood"),
    ],
)
def test_bad_fits_are_refused(rival, cause):
    with pytest.raises(ew.InputError, match=cause):
        diagnose([FITS["x"].tree(), rival()])


def test_bad_files_are_refused(cli, tmp_path):
    good = FITS["x"].write_chains(tmp_path, "x")[0]
    bare = FITS["z"].write_chains(tmp_path, "bare", variable="y_rep")[0]
    mode = FITS["z"].write_chains(tmp_path, "mode", method="variational")[0]
    cut = FITS["z"].write_chains(tmp_path, "cut")[0]
    cut.write_text(cut.read_text()[:-300])
    (tmp_path / "empty.nc").touch()
    for file, cause in [
        (bare, "bare_1.csv: it has no log-likelihood"),
        (mode, "method `variational`"),
        (cut, "cut off"),
        (good, "given twice"),
        (tmp_path / "empty.nc", "not a NetCDF"),
        (tmp_path / "absent.nc", "absent.nc: No such file"),
    ]:
        cli("diagnose", good, file).assert_refused(cause)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz_stats.base", None)
    with pytest.raises(ew.InputError, match=r"pip install '\.\[bayes\]'"):
        diagnose(MATRICES)
