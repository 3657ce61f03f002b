"""Each check catches a plugin that is broken in its own way, and passes the sound one."""

from collections.abc import Callable
from itertools import count

import numpy as np
import pytest
from attrs import frozen
from scipy import special, stats

import equallywrong as ew
from equallywrong.testing import checks
from toys import FAIR, bernoulli, normal, point
from unusual import UNUSUAL

UNIT = ew.Uniform(0, 1)


@frozen
class Coin:
    """A model of a coin with every capability, each of which can be spoiled."""

    slope_error: float = 0
    marginal_error: float = 0
    name: str = "coin"
    parameters: tuple = (ew.Parameter("p", UNIT),)

    def log_density(self, x, theta):
        return bernoulli(x, theta[0])

    def derivatives(self, batch, theta):
        (p,), heads = theta, batch.weights @ batch.points
        tails = batch.n - heads
        value = heads * np.log(p) + tails * np.log1p(-p)
        slope = (heads / p - tails / (1 - p)) * (1 + self.slope_error)
        return value, slope[None], -(heads / p**2 + tails / (1 - p) ** 2)[None, None]

    def log_marginal(self, batch):
        heads = batch.weights @ batch.points
        return special.betaln(heads + 1, batch.n - heads + 1) + self.marginal_error


@frozen
class Tosses:
    """A truth whose expectations are a fair coin's, however it draws."""

    draw: Callable

    def expectation(self):
        return FAIR.expectation()


def tosses(rng, n, replicates, p=0.5):
    return ew.Batch([0, 1], rng.multinomial(n, [1 - p, p], replicates))


def against_a_point(model, truth=FAIR, **options):
    return ew.Comparison(truth, [model, point("point", 0.4)], **options)


def heavy_tail(flaw):
    class Prior:
        low, high, quantile = 0, 1, UNIT.quantile

        def log_density(self, x):
            return np.where(x > 0.9, flaw, 0.0)

    return against_a_point(ew.density_model("coin", bernoulli, p=Prior()))


def lost_constant(flaw):
    model = ew.density_model("mean", lambda x, mean: normal(x, mean) - flaw, mean=ew.Normal(0, 1))
    return ew.Comparison(stats.norm(), [model, ew.scipy_model("wide", stats.norm(0, 2))])


def biased_sampler(flaw):
    return against_a_point(Coin(), Tosses(lambda *asked: tosses(*asked, p=0.5 + flaw / 10)))


def own_generator(flaw):
    seeds = count()

    def draw(rng, n, replicates):
        return tosses(np.random.default_rng(next(seeds)) if flaw else rng, n, replicates)

    return against_a_point(Coin(), Tosses(draw))


def narrow_peak(flaw):
    def spiked(x, t):
        return bernoulli(x, 0.2 + t / 10 + 0.2 * bool(flaw) * (abs(t - 0.6180) < 5e-4))

    return against_a_point(ew.density_model("spiked", spiked, t=UNIT))


def false_claim(flaw):
    return against_a_point(point("other", 0.6 + flaw / 10), theory=ew.Theory("ugly"))


def drifts_with_n(flaw):
    def draw(rng, n, replicates):
        return tosses(rng, n, replicates, p=0.5 + flaw / 100 * (n > 1000))

    return against_a_point(point("other", 0.6), Tosses(draw))


BROKEN = {
    "priors-normalised": (heavy_tail, "prior of 'p' in model 'coin'"),
    "densities-normalised": (lost_constant, "model 'mean' at mean="),
    "sampler-matches": (biased_sampler, "draw and expectation"),
    "derivatives-match": (lambda flaw: against_a_point(Coin(slope_error=flaw)), "gradient of"),
    "closed-form-matches": (lambda flaw: against_a_point(Coin(marginal_error=flaw)), "constants"),
    "seed-repeats": (own_generator, "The same seed drew different data"),
    "best-fit-is-minimum": (narrow_peak, "t=0.61"),
    "stated-theory-holds": (false_claim, "densities give decided with winner point"),
    "forecast-matches-simulation": (drifts_with_n, "but simulation gives"),
}


def check_of(name, **settings):
    """The plugin is sound up to level 0.3, and `idle` changes nothing."""
    problem = ew.Problem(
        "broken",
        "",
        lambda level, idle: BROKEN[name][0](level * (level > 0.3)),
        [ew.Setting(key, 0.0, "", typical=(0, 1)) for key in ("level", "idle")],
    )
    return next(c for c in checks(problem, settings=settings) if str(c) == f"broken:{name}")


def test_every_check_has_a_broken_plugin():
    assert [o.check for o in ew.verify(against_a_point(Coin())).outcomes] == list(BROKEN)


@pytest.mark.parametrize("name", BROKEN)
def test_a_check_shows_the_smallest_settings_that_fail(name):
    check_of(name, level=0.3, idle=0)()
    with pytest.raises(AssertionError, match=r"^With level=0\.35: ") as failure:
        check_of(name)()
    assert BROKEN[name][1] in str(failure.value)


def test_checks_follow_capabilities():
    plain = {str(check).split(":")[1] for check in checks(lost_constant(0))}
    optional = {"derivatives-match", "closed-form-matches", "stated-theory-holds"}
    assert set(BROKEN) - plain == optional


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_comparison_passes(name):
    """Among the checks are its stated class, and its forecast against simulation."""
    outcomes = ew.verify(UNUSUAL[name]()).outcomes
    assert [outcome.detail for outcome in outcomes if outcome.status == "failed"] == []
    assert outcomes[-1].status == "passed"


def test_a_likelihood_that_jumps_has_no_forecast_to_check():
    models = [
        ew.scipy_model("flat", stats.uniform, scale=ew.Uniform(0, 3)),
        ew.scipy_model("falling", stats.expon, scale=ew.Uniform(0, 3)),
    ]
    result = ew.verify(ew.Comparison(stats.uniform(), models))
    assert (result.passed, result.outcomes[-1].status) == (True, "skipped")


def test_the_command_fails_with_the_check(cli, tmp_path):
    source = """
import equallywrong as ew
from scipy import stats
models = [ew.density_model("short", lambda x: -x * x / 2), ew.scipy_model("t", stats.t(3))]
@ew.hookimpl
def equallywrong_problems():
    return [ew.Problem("short", "", lambda: ew.Comparison(stats.norm(), models))]
"""
    (tmp_path / "short.py").write_text(source)
    outcome = cli("verify short --format json --plugin", tmp_path / "short.py")
    assert outcome.status == 1
    assert "integrates to 2.507" in outcome.out


def test_a_closed_form_that_is_never_a_number_has_not_passed():
    outcomes = ew.verify(against_a_point(Coin(marginal_error=np.nan))).outcomes
    assert {o.check: o.status for o in outcomes}["closed-form-matches"] == "skipped"


def test_checks_near_a_best_fit_have_not_passed_where_there_is_none():
    models = [ew.scipy_model(name, stats.uniform, scale=ew.Uniform(0, 3)) for name in "AB"]
    outcomes = ew.verify(ew.Comparison(stats.uniform(), models)).outcomes
    assert {o.check: o.status for o in outcomes}["densities-normalised"] == "skipped"
