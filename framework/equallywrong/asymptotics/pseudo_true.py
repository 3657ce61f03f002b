"""All the models' best fits together: which are least wrong, and which are the same."""

from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.cones import Dimension, dimension
from equallywrong.asymptotics.expectations import SIGMAS, Nodes, nodes_of
from equallywrong.asymptotics.local_fit import LocalFit, local_fits
from equallywrong.core.batch import Array
from equallywrong.core.comparison import Comparison
from equallywrong.core.errors import ComputationError, ModelError
from equallywrong.core.protocols import is_multimodal
from equallywrong.optimize.fitting import Starts
from equallywrong.optimize.submodels import submodels

# Two right models have C ≈ 2 gap, so with these they can never pass for a tie of distinct ones.
_SAME_DIVERGENCE = 1e-13
_SAME_DENSITY = 1e-10


@frozen(eq=False)
class PseudoTrueFits:
    comparison: Comparison
    nodes: Nodes
    fits: tuple[LocalFit, ...]
    """Every local best fit of every model, the least wrong first."""
    gaps: Array
    """How much more wrong each is than the first; exactly 0 for a tie."""
    groups: Array
    """For each, the index of the first fit that it is indistinct from."""

    def contrast(self, i: int, j: int = 0) -> Array:
        """The log-density of fit j less that of fit i, at each node."""
        return np.asarray(self.fits[j].log_density - self.fits[i].log_density)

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
        own = [i for i, fit in enumerate(self.fits) if fit.model == model]
        tied = [i for i in own if self.gaps[i] == self.gaps[own[0]]]
        return min(tied, key=self.dimension) if len(tied) > 1 else next(iter(tied), None)

    def dimension(self, i: int) -> float:
        return self._dimension(i).value

    def _dimension(self, i: int) -> Dimension:
        if i not in self._dimensions:
            self._dimensions[i] = dimension(self.fits[i], self.nodes)
        return self._dimensions[i]

    @cached_property
    def _dimensions(self) -> dict[int, Dimension]:
        return {}

    @cached_property
    def finalists(self) -> list[list[int]]:
        """The fits that keep some mass as n grows: the simplest of each least wrong group."""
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
        models = {self.fits[i].model for group in self.finalists for i in group}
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

    def rivals(self, n: float) -> list[int]:
        """The fits that could take some mass at size n."""
        return [i for i in range(len(self.fits)) if self.within_reach(i, 0, n)]

    def within_reach(self, i: int, j: int, n: float) -> bool:
        """Whether fit i could rival fit j in a sample of size n."""
        if np.isinf(n):
            return bool(self.gaps[i] <= self.gaps[j])
        spread = np.sqrt(n * self.nodes.variance(self.contrast(i, j)))
        return bool(n * (self.gaps[i] - self.gaps[j]) < 25 + 6 * spread)

    def starts(self, n: float) -> list[Starts]:
        """Where to look for each model's peaks in samples of size n."""
        result: list[Starts] = []
        for k, model in enumerate(self.comparison.models):
            guide: list[Array | None] = []
            for submodel in submodels(model):
                own = [
                    i
                    for i, fit in enumerate(self.fits)
                    if fit.model == k and fit.submodel.held == submodel.held
                ]
                near = [self.fits[i].theta for i in own if self.within_reach(i, own[0], n)]
                plain = own and self.fits[own[0]].regular and not self.fits[own[0]].reparameterised
                known = plain and not is_multimodal(model)
                guide.append(np.stack(near, axis=1) if known else None)
            result.append(guide)
        return result


def fit_to_truth(comparison: Comparison) -> PseudoTrueFits:
    """Fit every model to the truth, and compare the fits."""
    nodes = nodes_of(comparison.truth)
    fits = [
        fit
        for k, model in enumerate(comparison.models)
        for submodel in submodels(model)
        for fit in local_fits(k, submodel, nodes)
    ]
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
    """A fit joins the first group that it is indistinct from, and takes the gap of any it ties."""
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
