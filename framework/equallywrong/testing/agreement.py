"""Checks that two routes to one answer agree."""

from collections.abc import Iterable

import numpy as np
from attrs import evolve

from equallywrong.asymptotics.classification import behavior
from equallywrong.core.batch import Batch
from equallywrong.core.comparison import Comparison
from equallywrong.core.models import ArrayModel
from equallywrong.core.protocols import HasDensity, HasMarginal
from equallywrong.core.truths import Sampled
from equallywrong.forecasts.forecast import predict
from equallywrong.marginal.evidence import evidence
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.simulation.blocks import largest_block, schedule_of
from equallywrong.simulation.statistics import Row
from equallywrong.simulation.summary import simulate
from equallywrong.testing.case import Case, Inconclusive, model_at, require

_MAX_ERROR = 0.15
"""An estimate with a larger error agrees with nearly anything, so it confirms nothing."""
_SLACK = 0.015
"""Probabilities may differ by this beyond four errors, since a forecast's error is itself rough."""
_STEP = 1e-4
"""Of finite differences, in widths of one observation: the fourth root of the rounding error."""
_ROUNDING = 4e-15
"""The relative error of a difference of log-likelihoods. It matters where each observation is
large, as a gene is."""


def _require_precise(rows: Iterable[Row]) -> None:
    if not all(row.error <= _MAX_ERROR for row in rows):
        raise Inconclusive


def derivatives_match(case: Case) -> None:
    """A model's analytic gradient and Hessian agree with finite differences."""
    fits = [fit for fit in case.best_fits() if fit.submodel.differentiable and len(fit.theta)]
    if not fits:
        raise Inconclusive
    for fit in fits:
        batch, theta = case.comparison.truth.draw(case.rng, 200, 4), case.around(fit, 4)
        width = fit.width(case.pseudo_true.nodes)
        stated, numerical = (
            LogLikelihood(evolve(fit.submodel, differentiable=analytic), batch).expand(
                theta, _STEP * width
            )
            for analytic in (True, False)
        )
        units = np.ones(1), width, (width * width.T)[..., None]
        for order, name in enumerate(("value", "gradient", "Hessian")):
            a, b = stated[order] * units[order], numerical[order] * units[order]
            rounding = _ROUNDING * abs(numerical[0]) / _STEP**order
            wrong = ~(abs(a - b) <= 1e-3 * (1 + abs(b)) + rounding).reshape(-1, 4).all(axis=0)
            require(
                not wrong.any(),
                f"The {name} of {model_at(fit, theta[:, wrong.argmax()])} differs "
                "from finite differences of its log_density. Look at derivatives or gradient.",
            )


def closed_form_matches(case: Case) -> None:
    """A closed-form marginal likelihood agrees with numerical integration, where it is not NaN."""
    unchecked = False
    for model in case.comparison.models:
        if not (isinstance(model, HasMarginal) and model.parameters):
            continue
        general, compared = ArrayModel(model.name, model.parameters, model.log_density), False
        for n in (3, 50, 2000):
            batch = case.comparison.truth.draw(case.rng, n, 2)
            if np.isnan(stated := model.log_marginal(batch)).all():
                continue
            found = evidence([general], batch, seed=case.seed)
            integral, error = found.log_marginal[:, 0], found.log_marginal_error[:, 0]
            usable = ~np.isnan(stated) & ~found.failed & (error <= _MAX_ERROR)
            with np.errstate(invalid="ignore"):
                off = np.where(usable & (stated != integral), abs(stated - integral), 0)
            require(
                (off <= 0.01 + 5 * error)[usable].all(),
                f"At n = {n}, the log_marginal of model {model.name!r} is {off.max():.3g} from the "
                "integral of its log_density against its prior. Look at log_marginal's constants.",
            )
            compared |= bool(usable.any())
        unchecked |= not compared
    if unchecked:
        raise Inconclusive


def seed_repeats(case: Case) -> None:
    truth = case.comparison.truth

    def same(a: Batch, b: Batch) -> bool:
        return np.array_equal(a.points, b.points) and np.array_equal(a.weights, b.weights)

    first, second = (truth.draw(case.rng, 30, 20) for _ in range(2))
    require(
        same(first, second),
        "The same seed drew different data. Look at the truth's draw: it must take all of its "
        "randomness from the generator that it is given.",
    )
    require(
        same(truth.expectation(), truth.expectation()),
        "Two calls of the truth's expectation differ. Give it a fixed seed of its own.",
    )
    for fit in case.best_fits():
        theta = np.repeat(case.around(fit, 1)[..., None], len(first), axis=1)
        once, again = (fit.submodel.log_likelihood(first, theta) for _ in range(2))
        require(
            np.array_equal(once, again),
            f"Two calls of the log_density of {model_at(fit, theta[:, 0, 0])} differ. It must not "
            "be random, keep state, or change its arguments.",
        )


def best_fit_is_minimum(case: Case) -> None:
    """No point drawn from the prior, or near the pseudo-true value, has a smaller divergence."""
    nodes, truth = case.pseudo_true.nodes, case.comparison.truth
    count = int(np.clip(2e7 // len(nodes.weights), 200, 8192))
    for fit in case.best_fits():
        submodel, best = fit.submodel, float(nodes.mean(fit.log_density))
        if isinstance(truth, HasDensity):
            loss = truth.log_density(nodes.points) - fit.log_density
            require(
                nodes.mean(loss) > -1e-9 - 6 * nodes.error(loss),
                f"The divergence of {model_at(fit, fit.theta)} is {nodes.mean(loss):.3g}, below 0. "
                "Look at whether the model and the truth are normalised on the same measure.",
            )
        from_prior = submodel.quantile(lattices(len(fit.theta), 1, count, case.rng)[:, 0])
        centre = fit.theta[:, None]
        near = centre + (case.around(fit, 60) - centre) * np.geomspace(0.003, 1, 60)
        theta = np.c_[from_prior, near].clip(*submodel.box.inner())
        gain = submodel.log_likelihood(nodes.expected(1), theta[:, None])[0] - best
        require(
            gain.max() < 1e-8 + fit.noise + 4 * nodes.error(fit.log_density) * 1e-2,
            f"The search stopped at {model_at(fit, fit.theta)}, but "
            f"{model_at(fit, theta[:, gain.argmax()])} is less wrong by {gain.max():.3g}. "
            "Look for a narrow second mode, or for wrong derivatives.",
        )


def stated_theory_holds(case: Case) -> None:
    pseudo_true, theory = case.pseudo_true, case.comparison.theory
    found = behavior(pseudo_true)
    winner = pseudo_true.name_of(pseudo_true.winner)
    require(
        theory.behavior in (None, found) and theory.winner in (None, winner),
        f"The problem states {theory.behavior or 'any class'} with winner {theory.winner}, but its "
        f"densities give {found} with winner {winner}. Look at its Theory, beside `classify`.",
    )
    n = max(10**4, *case.comparison.sizes)
    predicted = predict(pseudo_true, n, case.seed).rows if theory.formulas else []
    rows = {row.statistic: row for row in predicted}
    for label, formula in theory.formulas.items():
        for statistic, value in formula(n).items():
            require(
                statistic in rows, f"The formula {label!r} gives {statistic!r}: no such statistic."
            )
            require(
                abs(value - rows[statistic].value) <= _SLACK + 4 * rows[statistic].error,
                f"At n = {n}, the formula {label!r} gives {statistic} = {value:.3f}, but the "
                f"forecast is {rows[statistic].value:.3f}. Look at the formula.",
            )
    _require_precise(rows[name] for formula in theory.formulas.values() for name in formula(n))


def drawn_as_counts(comparison: Comparison) -> bool:
    """Whether a data set costs about the same at any n."""
    return not isinstance(comparison.truth, Sampled) and largest_block(comparison, 3000) >= 200


def forecast_matches(case: Case) -> None:
    """Compare forecast and simulation, at the horizon of a near-tie, where errors show most."""
    comparison, pseudo_true = case.comparison, case.pseudo_true
    cheap = drawn_as_counts(comparison)
    horizons = [
        pseudo_true.nodes.variance(pseudo_true.contrast(i)) / gap**2
        for i, gap in enumerate(pseudo_true.gaps)
        if gap and pseudo_true.fits[i].model != pseudo_true.fits[0].model
    ]
    n = int(np.clip(max(horizons, default=1e5), 2e4, 1e9)) if cheap else 1500
    if not all(pseudo_true.fits[i].regular for i in pseudo_true.rivals(n)):
        raise Inconclusive
    predicted = predict(pseudo_true, n, case.seed).rows
    _require_precise(predicted)
    # About a second's work, but enough data sets to show a real disagreement.
    schedule = schedule_of(comparison, n)
    affordable = schedule.largest * (4 if schedule.shared else 2)
    replicates = int(np.clip(affordable, 60, 2000 if cheap else 250))
    seen = simulate(comparison, n, replicates, case.seed)
    for row in predicted:
        other = seen.row(row.statistic)
        require(
            abs(row.value - other.value) <= _SLACK + 4 * np.hypot(row.error, other.error),
            f"At n = {n}, the forecast of {row.statistic} is {row.value:.3f} ±{row.error:.3f}, but "
            f"simulation gives {other.value:.3f} ±{other.error:.3f}. Look at whether the truth's "
            "draw, expectation and outcomes agree at this n, and at each model's capabilities.",
        )
    _require_precise(seen.row(row.statistic) for row in predicted)
