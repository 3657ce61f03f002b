"""The pseudo-true values of all the models: which tie in divergence, and which coincide.

A pseudo-true value minimises the Kullback-Leibler divergence from the truth (White 1982).
"""

from functools import cached_property

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.asymptotics.cones import Dimension, dimension
from equallywrong.asymptotics.expectations import SIGMAS, Nodes, nodes_of
from equallywrong.asymptotics.local_fit import LocalFit, local_fits
from equallywrong.core.batch import Array
from equallywrong.core.comparison import Comparison
from equallywrong.core.errors import ComputationError, ModelError
from equallywrong.core.protocols import is_multimodal
from equallywrong.optimize.fitting import Starts
from equallywrong.optimize.submodels import Submodel, submodels

# Near the truth a log-likelihood ratio's variance is about twice its mean. With these thresholds,
# two correct models can therefore never pass for distinct distributions that tie.
_SAME_DIVERGENCE = 1e-13
_SAME_DENSITY = 1e-10
_OCCAM_ALLOWANCE, _CHANCE_SIGMAS = 25, 6
"""A fit is negligible if its expected deficit passes these nats plus these standard deviations."""


@frozen(eq=False)
class PseudoTrueFits:
    """Every local minimum of every model's divergence from the truth."""

    comparison: Comparison
    nodes: Nodes
    fits: tuple[LocalFit, ...]
    """In order of increasing divergence."""
    gaps: Array
    """Each fit's divergence less the first's; exactly 0 for a tie."""
    groups: Array
    """For each fit, the index of the first that is the same distribution."""
    approximation_errors: dict[float, float] = field(factory=dict, init=False)
    """By n, those that `accuracy.approximation_error` has found."""
    _dimensions: dict[int, Dimension] = field(factory=dict, init=False)

    def contrast(self, i: int, j: int = 0) -> Array:
        """The log-density of fit j less that of fit i, at each node."""
        return np.asarray(self.fits[j].log_density - self.fits[i].log_density)

    def gap_error(self, i: int, j: int) -> float:
        """The numerical error of the gap in divergence between fits i and j."""
        first, second = self.fits[i], self.fits[j]
        noise = max(float(self.nodes.error(self.contrast(j, i))), first.noise + second.noise)
        return noise + first.error + second.error

    def drift(self, i: int) -> Array:
        """The expected log-density and scores of fit i, against the first.

        A gap within the noise of the expectations counts as a tie in the limit, but at a finite n
        its measured value is the best guess.
        """
        noisy = len(self.nodes.perturbations)
        gap = self.nodes.mean(self.contrast(i)) if noisy else self.gaps[i]
        return np.asarray(np.r_[-gap, self.fits[i].slope])

    def best_of(self, model: int) -> int | None:
        """The model's best fit, the simplest if several tie; None if its divergence is infinite."""
        indices = [i for i, fit in enumerate(self.fits) if fit.model == model]
        tied = [i for i in indices if self.gaps[i] == self.gaps[indices[0]]]
        return min(tied, key=self.dimension) if len(tied) > 1 else next(iter(tied), None)

    def dimension(self, i: int) -> float:
        return self._dimension(i).value

    def _dimension(self, i: int) -> Dimension:
        if i not in self._dimensions:
            self._dimensions[i] = dimension(self.fits[i], self.nodes)
        return self._dimensions[i]

    @cached_property
    def dominant_groups(self) -> list[list[int]]:
        """The fits that keep posterior mass as n grows.

        There is a group for each distribution of least divergence, holding its fits of lowest
        dimension.
        """
        tied = np.flatnonzero(self.gaps == 0)
        for fit in (self.fits[i] for i in tied):
            if np.isnan(fit.powers).any():
                raise ComputationError(
                    f"The class cannot be told: the prior of model {fit.submodel.model.name!r} has "
                    f"no mass near its best fit, {fit.as_written()[0]}. It can be simulated."
                )
        groups = (tied[self.groups[tied] == group] for group in np.unique(self.groups[tied]))
        return [self._simplest(members.tolist()) for members in groups]

    def _simplest(self, members: list[int]) -> list[int]:
        if len(members) == 1:
            return members
        least = self._dimension(first := min(members, key=self.dimension))
        for i in members:
            value, error = self._dimension(i)
            rival = self.fits[i].model != self.fits[first].model
            if rival and least.value < value < least.value + least.error + error:
                names = (self.comparison.names[self.fits[j].model] for j in (first, i))
                raise ComputationError(
                    f"The class cannot be told: {' and '.join(names)} fit equally well, and their "
                    "parameters are so nearly unidentified that the simpler of the two cannot be "
                    "found. They can be simulated."
                )
        return [i for i in members if self.dimension(i) == least.value]

    @property
    def winner(self) -> int | None:
        """The model that takes all the mass in the limit, if one does."""
        models = {self.fits[i].model for group in self.dominant_groups for i in group}
        return models.pop() if len(models) == 1 else None

    @property
    def best(self) -> int | None:
        """The generating model where there is one, else the winner."""
        if self.comparison.generating is not None:
            return self.comparison.names.index(self.comparison.generating)
        try:
            return self.winner
        except ComputationError:  # Where theory names no winner, a simulation can still run.
            return None

    def name_of(self, model: int | None) -> str | None:
        return None if model is None else self.comparison.names[model]

    def rivals(self, n: float) -> list[int]:
        """The fits that could have appreciable posterior mass at size n."""
        return [i for i in range(len(self.fits)) if self.within_reach(i, 0, n)]

    def within_reach(self, i: int, j: int, n: float) -> bool:
        """Whether fit i could rival fit j in a sample of size n."""
        if np.isinf(n):
            return bool(self.gaps[i] <= self.gaps[j])
        sd = np.sqrt(n * self.nodes.variance(self.contrast(i, j)))
        return bool(n * (self.gaps[i] - self.gaps[j]) < _OCCAM_ALLOWANCE + _CHANCE_SIGMAS * sd)

    def starts(self, n: float) -> list[Starts]:
        """Starting points for the search for each model's modes in samples of size n."""
        return [
            [self._starts(k, submodel, n) for submodel in submodels(model)]
            for k, model in enumerate(self.comparison.models)
        ]

    def _starts(self, model: int, submodel: Submodel, n: float) -> Array | None:
        """None where the fits to the truth are no guide to a sample's modes."""
        held = submodel.held
        own = [i for i, f in enumerate(self.fits) if f.model == model and f.submodel.held == held]
        if not own or is_multimodal(submodel.model):
            return None
        if (best := self.fits[own[0]]).reparameterised or not best.regular:
            return None
        near = [self.fits[i].theta for i in own if self.within_reach(i, own[0], n)]
        return np.stack(near, axis=1)


def fit_to_truth(comparison: Comparison) -> PseudoTrueFits:
    """Fit every model to the truth, and compare the fits."""
    nodes = nodes_of(comparison.truth)
    fits = [fit for k, model in enumerate(comparison.models) for fit in local_fits(k, model, nodes)]
    if not fits:
        raise ModelError(
            f"None of the models ({', '.join(comparison.names)}) has mass everywhere that the "
            "truth has, so every divergence is infinite."
        )
    fits.sort(key=lambda fit: -float(nodes.mean(fit.log_density)))
    gaps, groups = _gaps_and_groups(fits, nodes)
    # Multiplied by a huge n, even rounding would separate fits that are the same.
    fits = [
        evolve(fit, log_density=fits[j].log_density, error=max(fit.error, fits[j].error))
        for fit, j in zip(fits, groups, strict=True)
    ]
    return PseudoTrueFits(comparison, nodes, tuple(fits), gaps, groups)


def _gaps_and_groups(fits: list[LocalFit], nodes: Nodes) -> tuple[Array, Array]:
    """Group fits that are the same distribution, and give tied fits exactly equal gaps."""
    rounding = _SAME_DIVERGENCE * max(1, float(nodes.mean(abs(fits[0].log_density))))

    def tied(better: LocalFit, worse: LocalFit) -> bool:
        contrast = better.log_density - worse.log_density
        error = nodes.error(contrast) + better.error + worse.error
        return bool(nodes.mean(contrast) <= rounding + SIGMAS * error)

    def indistinct(first: LocalFit, second: LocalFit) -> bool:
        variance = nodes.variance(first.log_density - second.log_density)
        noise = first.noise + second.noise + first.error + second.error
        return variance < _SAME_DENSITY + SIGMAS**2 * noise

    gaps = np.array([nodes.mean(fits[0].log_density - fit.log_density) for fit in fits])
    groups = np.arange(len(fits))
    for i, fit in enumerate(fits):
        equals = [j for j in np.unique(groups[:i]) if tied(fits[j], fit)]
        twins = [j for j in equals if indistinct(fits[j], fit)]
        if twins:
            groups[i] = twins[0]
        if equals:
            gaps[i] = gaps[(twins or equals)[0]]
    return gaps, groups
