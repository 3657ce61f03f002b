"""Kolaczkowski and Thornton's formula, which integrates each observation on its own."""

import numpy as np

from equallywrong.core.batch import Array, Batch, chunks, normalise
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Model
from equallywrong.fitted.analysis import Analysis, Method, Support
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.submodels import submodels

_GROUPS = 8


def prior_predictive(model: Model, points: Array, seed: int = 0) -> Array:
    """∫ p(x | θ) π(θ) dθ for each of P points: (8, P), from independent lattices."""
    batch, total = Batch(points, np.ones(len(points))), np.zeros((_GROUPS, len(points)))
    for submodel in (written.stabilised(batch) for written in submodels(model)):
        size = int(np.clip(2**20 // len(points), 2**8, 2**16)) if submodel.priors else 1
        u = lattices(len(submodel.priors), _GROUPS, size, np.random.default_rng(seed))
        for group, theta in enumerate(
            submodel.quantile(u).clip(*(b[..., None] for b in submodel.box.inner())).swapaxes(0, 1)
        ):
            for part in chunks(size, len(points), 2**16):
                density = np.exp(
                    submodel.log_density(batch, theta[:, None, part])[0] + submodel.log_weight
                )
                total[group] += density.sum(axis=0) / size
    return total


def _per_site(analysis: Analysis) -> Support:
    batch = analysis.batch
    if not batch.shared:
        raise InputError("The method 'per-site' needs a problem whose outcomes can be listed.")
    groups = np.array(
        [prior_predictive(model, batch.points, analysis.seed) for model in analysis.models]
    )

    def support(chances: Array) -> Array:
        return normalise(
            batch.weights @ np.log(np.maximum(chances, 1e-300)).T + np.log(analysis.weights)
        )

    spread = np.std([support(own) for own in groups.swapaxes(0, 1)], axis=0, ddof=1)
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
