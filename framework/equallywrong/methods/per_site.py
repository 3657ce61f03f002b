"""Kolaczkowski and Thornton's formula, which integrates each observation separately."""

import numpy as np

from equallywrong.core.batch import Array, Batch, chunks, normalise
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Model
from equallywrong.fitted.analysis import as_analysis
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.submodels import submodels

_GROUPS = 8
"""Independent randomisations of the lattice, whose spread gives the error."""


def prior_predictive(model: Model, points: Array, seed: int = 0) -> Array:
    """The prior predictive density ∫ p(x | θ) π(θ) dθ of single observations.

    Parameters
    ----------
    model : Model
        Gives the density and the prior.
    points : array, (P, ...)
        The observations.
    seed : int
        Of the randomised lattice rules.

    Returns
    -------
    array, (8, P)
        Eight independent quasi-Monte Carlo estimates. Their spread gives the error of their mean.

    Examples
    --------
    >>> import numpy as np
    >>> import equallywrong as ew
    >>> from equallywrong.extending import prior_predictive
    >>> coin = ew.experiment("fair-coin").models[0]
    >>> prior_predictive(coin, np.array([0, 1])).mean(axis=0).round(2).tolist()
    [0.6, 0.4]
    """
    batch, total = Batch(points, np.ones(len(points))), np.zeros((_GROUPS, len(points)))
    for submodel in (written.stabilised(batch) for written in submodels(model)):
        size = int(np.clip(2**20 // len(points), 2**8, 2**16)) if submodel.priors else 1
        u = lattices(submodel.prior_dimension, _GROUPS, size, np.random.default_rng(seed))
        for group, theta in enumerate(
            submodel.from_prior(u)
            .clip(*(b[..., None] for b in submodel.box.inner()))
            .swapaxes(0, 1)
        ):
            for part in chunks(size, len(points), 2**16):
                density = np.exp(
                    submodel.log_density(batch, theta[:, None, part])[0] + submodel.log_weight
                )
                total[group] += density.sum(axis=0) / size
    return total


def _per_site(fitted: FittedModels) -> Support:
    analysis = as_analysis(fitted, "per-site")
    batch = analysis.batch
    if not batch.shared:
        raise InputError("The method 'per-site' needs a problem whose outcomes can be listed.")
    groups = np.array(
        [prior_predictive(model, batch.points, analysis.seed) for model in analysis.models]
    )

    def support(densities: Array) -> Array:
        return normalise(
            batch.weights @ np.log(np.maximum(densities, 1e-300)).T + np.log(analysis.weights)
        )

    spread = np.std([support(group) for group in groups.swapaxes(0, 1)], axis=0, ddof=1)
    return Support(
        support(groups.mean(axis=1)), spread / np.sqrt(_GROUPS), np.zeros(len(batch), dtype=bool)
    )


PER_SITE = Method(
    "per-site",
    "NOT the posterior: new parameters at every observation (Kolaczkowski and Thornton).",
    _per_site,
    marginal=True,
    caution="per-site is not the posterior. It integrates each observation over the prior on its "
    "own, which is the marginal likelihood of another model, with new parameters at every one.",
)
