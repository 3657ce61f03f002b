"""Maximum likelihood under bounds, for samples and for the truth alike."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.protocols import Model, is_multimodal
from equallywrong.core.threads import single_threaded
from equallywrong.optimize.linalg import covariance
from equallywrong.optimize.modes import Mode, multiplicities
from equallywrong.optimize.nelder_mead import NelderMead, is_stalled
from equallywrong.optimize.newton import BFGS, BFGSByDifferences, Newton
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.ridges import follow_ridge
from equallywrong.optimize.starts import (
    SUBSAMPLE,
    Starts as Starts,
    room,
    starting_points,
    subsample,
)
from equallywrong.optimize.submodels import Box, submodels

EXACT, _ROUGH = 1e-9, 1e-3
"""Tolerances in log-likelihood: for a final fit, and for a start."""
_POLISHED, _MOST_POLISHED = 1e-6, 6
"""The tolerance of a simplex search, and the most parameters for which one is quick."""
_FAR_OUT = 30
"""So many of the prior's spreads from a bound, finite differences are too short to make
progress."""
_NEGLIGIBLE = 30
"""A mode so many log units below the best will not overtake it in a resample."""
_MOST_BY_NEWTON = 8
"""With more parameters, a Hessian by differences costs more than four steps of BFGS."""
_ROUGH_END = 0.05
"""The tolerance of a search that need only show which mode it leads to."""


@frozen(eq=False)
class Fit:
    """The maximum-likelihood fit of one model to R data sets.

    Parameters
    ----------
    theta : array, (d, R)
        The parameters, with a row for each element of a vector.
    log_likelihood : array, (R,)
        The maxima.
    pointwise : array, (R, P)
        The log-density of each point, and 0 where it has no weight and no density.
    converged : array of bool, (R,)
        Whether each maximum was reached.
    """

    theta: Array
    log_likelihood: Array
    pointwise: Array
    converged: Array


@single_threaded()
def fit(model: Model, batch: Batch, starts: Starts = None) -> Fit:
    """Fit a model to each data set by maximum likelihood, within its priors' bounds.

    Parameters
    ----------
    model : Model
        The model to fit.
    batch : Batch
        R data sets on P points.
    starts : Starts, optional
        Points near its modes, as `peaks_of` gives them. Without them, its whole prior is searched.

    Returns
    -------
    Fit
        With `theta` (d, R), `log_likelihood` (R,), `pointwise` (R, P) and `converged` (R,).

    Examples
    --------
    >>> import equallywrong as ew
    >>> from scipy import stats
    >>> model = ew.scipy_model("Poisson", stats.poisson, mu=ew.Exponential(5))
    >>> ew.fit(model, ew.Batch.of([1, 2, 6])).theta.round(3)
    array([[3.]])
    """
    fits = []
    for j, written in enumerate(submodels(model)):
        pooled, data = written.pooled(batch)
        objective = LogLikelihood(submodel := pooled.stabilised(data), data)
        mode = find_modes(objective, starts[j] if starts else None, EXACT).highest()
        if not submodel.differentiable:
            _follow_ridges(objective, mode)
            _polish(objective, mode)
        pointwise = submodel if data is batch else written.stabilised(batch)
        values = pointwise.log_density(batch, mode.theta[..., None])[:, 0]
        values = np.where((batch.weights == 0) & ~np.isfinite(values), 0.0, values)
        total = np.einsum("rp,rp->r", values, batch.weights)
        theta = submodel.complete(submodel.box.snapped(mode.theta))
        fits.append((theta.T, total, values, mode.converged))
    theta, total, values, converged = (np.stack(part) for part in zip(*fits, strict=True))
    best = total.argmax(axis=0), np.arange(len(batch))
    return Fit(theta[best].T, total[best], values[best], converged[best])


def fit_by_gradient(
    model: Model, batch: Batch, start: Array, precision: Array, tolerance: float
) -> Array:
    """Maximise one data set's likelihood by BFGS, for a model whose Hessian is costly.

    Parameters
    ----------
    model : Model
        With continuous parameters, and a method `gradient(batch, theta)` that returns the
        log-likelihood (R,) and its gradient (d, R).
    batch : Batch
        One data set.
    start : Array
        (d,)
    precision : Array
        (d, d): a positive definite guess of the negative Hessian.
    tolerance : float
        The search ends when a step would gain less log-likelihood than this.

    Returns
    -------
    Array
        (d,): the parameters, strictly inside their bounds.

    Examples
    --------
    >>> import numpy as np
    >>> import equallywrong as ew
    >>> from equallywrong.extending import fit_by_gradient
    >>> class Mean:
    ...     name, parameters = "mean", [ew.Parameter("mu", ew.Normal(0, 10))]
    ...     def gradient(self, batch, theta):
    ...         errors = batch.points - theta[0]
    ...         return batch.weights @ errors**2 / -2, (batch.weights @ errors)[None]
    >>> fit_by_gradient(Mean(), ew.Batch.of([1, 2, 6]), np.zeros(1), np.eye(1), 1e-9).round(3)
    array([3.])
    """
    objective = LogLikelihood(submodels(model)[0], batch)
    return BFGS(precision[..., None]).maximise(objective, start[:, None], tolerance).theta[:, 0]


def peaks_of(model: Model, batch: Batch) -> Starts:
    """Find the modes of one data set's likelihood, as starts for others like it.

    Parameters
    ----------
    model : Model
        The model whose whole prior is searched.
    batch : Batch
        One data set.

    Returns
    -------
    Starts
        An array (d, M) of M modes, highest first, for each combination of the discrete parameters.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.extending import peaks_of
    >>> model = ew.density_model("m", lambda x, a: -((x - a**2) ** 2), a=ew.Normal(0, 2))
    >>> (modes,) = peaks_of(model, ew.Batch.of([4.0]))
    >>> sorted(modes[0].round(1).tolist())
    [-2.0, 2.0]
    """
    starts: list[Array | None] = []
    for submodel, data in (written.pooled(batch) for written in submodels(model)):
        modes = search_prior(LogLikelihood(submodel.stabilised(data), data), _ROUGH)
        kept = modes.converged & (modes.value > modes.value.max() - _NEGLIGIBLE)
        # Repeats tell the engine how thoroughly a multimodal model has been searched.
        kept = kept if is_multimodal(model) else multiplicities(modes, kept) > 0
        starts.append(modes.theta[:, kept] if kept.any() else None)
    return starts


def find_modes(objective: LogLikelihood, starts: Array | None, tolerance: float) -> Mode:
    """The mode above each of M starts, for each data set, highest first."""
    return climb(objective, starting_points(objective, starts), tolerance, objective.batch.n)


def climb(objective: LogLikelihood, start: Array, tolerance: float, size: Array) -> Mode:
    """From `start`, (d, R, M), with as much information as `size` observations give, (R,)."""
    d, count, many = start.shape
    rows, start = np.repeat(np.arange(count), many), start.reshape(d, count * many)
    spread = objective.box.scale / np.sqrt(1 + abs(size[rows]))
    spread = np.minimum(spread, room(start, objective.box))
    if many == 1:
        return Newton(spread).maximise(objective, start, tolerance).grouped(count)
    if _has_costly_hessian(objective):
        return _after_the_first(objective, start, spread, tolerance).grouped(count).ranked()
    return Newton(spread).maximise(objective.take(rows), start, tolerance).grouped(count).ranked()


def _after_the_first(
    objective: LogLikelihood, start: Array, spread: Array, tolerance: float
) -> Mode:
    """Newton's method from each data set's first start, and BFGS with its Hessian from the others.

    Only the searches that end elsewhere then pay for a Hessian of their own.
    """
    many, box = start.shape[1] // len(objective.batch), objective.box
    first = Newton(spread[:, ::many]).maximise(objective, start[:, ::many], tolerance)
    rows, place = np.divmod(np.arange(start.shape[1]), many)
    found, later = first.take(rows), np.flatnonzero(place)
    guess = _definite(first.precision, box)
    ends = BFGSByDifferences(guess[..., rows[later]]).maximise(
        objective.take(rows[later]), start[:, later], _ROUGH_END
    )
    repeats = found.converged[later] & (found.take(later).distance(ends.theta) < 1)
    if len(new := later[~repeats]):
        others = Newton(spread[:, new])
        found.put(
            new, others.maximise(objective.take(rows[new]), ends.theta[:, ~repeats], tolerance)
        )
    return found


def search_prior(objective: LogLikelihood, tolerance: float) -> Mode:
    """As `find_modes` without starts, for one data set. A large one is first subsampled."""
    batch, submodel = objective.batch, objective.submodel
    if len(batch.points) > 2 * SUBSAMPLE and submodel.priors and not is_multimodal(submodel.model):
        rough = find_modes(evolve(objective, batch=subsample(batch)), None, _ROUGH)
        found = _refined(objective, rough.take(0, distinct(rough)[0]), tolerance)
        # A point outside the subsample may be impossible at the subsample's modes.
        if np.isfinite(found.value).all() and found.converged[0, 0]:
            return found
    return find_modes(objective, None, tolerance)


def _refined(objective: LogLikelihood, rough: Mode, tolerance: float) -> Mode:
    """One data set's modes, from a subsample's. Where Hessians are costly, those serve for BFGS."""
    if _has_costly_hessian(objective):
        each = objective.take(np.zeros(len(rough.value), dtype=int))
        guess = _definite(rough.precision, objective.box)
        found = BFGSByDifferences(guess).maximise(each, rough.theta, tolerance)
        if not is_stalled(found, objective.box).any():
            return found.grouped(1).ranked()
    return find_modes(objective, rough.theta, tolerance)


def _has_costly_hessian(objective: LogLikelihood) -> bool:
    return len(objective.box.scale) > _MOST_BY_NEWTON and not objective.submodel.differentiable


def _definite(precision: Array, box: Box) -> Array:
    """With the priors' precision added, and any negative curvature turned over."""
    return covariance(covariance(precision, box.scale**-2), np.full_like(box.scale, 1e-300))


def distinct(modes: Mode, objective: LogLikelihood | None = None) -> Array:
    """(R, M): the highest of the ranked modes, and each other that converged and is no repeat."""
    usable = modes.converged & np.isfinite(modes.value) | (np.arange(modes.value.shape[1]) == 0)
    return multiplicities(modes, usable, objective) > 0


def _polish(objective: LogLikelihood, mode: Mode) -> None:
    """Take one data set's fit past a kink or a jump. A batch of many could not afford it."""
    small = len(mode.value) == 1 and len(mode.theta) <= _MOST_POLISHED
    if small and np.isfinite(mode.value[0]) and is_stalled(mode, objective.box)[0]:
        with np.errstate(all="ignore"):
            found = NelderMead(objective.batch.n[0]).maximise(objective, mode.theta, _POLISHED)
        if found.value[0] > mode.value[0]:
            mode.theta[:] = found.theta


def _follow_ridges(objective: LogLikelihood, mode: Mode) -> None:
    """Improve the searches that failed, or that ended far outside the prior."""
    box = objective.box
    inside = np.minimum(mode.theta - box.low, box.high - mode.theta)
    far_out = (np.isfinite(inside) & (inside > _FAR_OUT * box.scale)).any(axis=0)
    if len(rows := np.flatnonzero(far_out | ~mode.converged)):
        theta, value, converged = follow_ridge(objective.take(rows), mode.theta[:, rows])
        better = converged & (value > mode.value[rows])
        mode.theta[:, rows[better]], mode.converged[rows[better]] = theta[:, better], True
