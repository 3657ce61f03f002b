"""Everything about a tree model but the tree: each partition's substitution model and rate."""

import itertools
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Parameter

from .eigensystem import EigenSystem
from .models import Substitution
from .stick_breaking import from_simplex, simplex_parameters, to_simplex


@frozen(eq=False)
class SiteModel:
    """Partitions share branch lengths, up to a rate of their own; the mean rate over sites is 1.

    If they are `unlinked`, each has its own branch lengths instead.
    """

    parts: tuple[Substitution, ...]
    names: tuple[str, ...] = ("",)
    sizes: tuple[float, ...] = (1.0,)
    unlinked: bool = False

    @property
    def name(self) -> str:
        names = ", ".join(dict.fromkeys(part.name for part in self.parts))
        return names if len(self.parts) == 1 else f"{names} in {len(self.parts)} partitions"

    @cached_property
    def sections(self) -> list[tuple[int, Substitution]]:
        """Each group of sites that has rate matrices of its own: its partition, and its model.

        A partition is one section, unless its sites differ in their number of states.
        """
        return [(p, section) for p, part in enumerate(self.parts) for section in part.sections]

    @property
    def is_mixture(self) -> bool:
        """Of branch lengths (+H). A mixture has no partitions, so its one part tells."""
        return self.parts[0].classes > 1

    @property
    def length_sets(self) -> int:
        """How many lengths each branch has."""
        return len(self.parts) if self.unlinked else self.parts[0].classes

    def sets_of(self, part: int) -> slice:
        """The sets of branch lengths that a partition uses."""
        return slice(part, part + 1) if self.unlinked else slice(0, self.length_sets)

    @property
    def _rates(self) -> int:
        return 0 if self.unlinked else len(self.parts) - 1

    @cached_property
    def _places(self) -> list[Array]:
        ends = np.cumsum([self._rates, *(len(part.parameters) for part in self.parts)])
        return [np.arange(first, last) for first, last in itertools.pairwise(ends)]

    @property
    def parameters(self) -> list[Parameter]:
        rates = simplex_parameters([f"rate[{name}]" for name in self.names])[: self._rates]
        return rates + [
            Parameter(_of(parameter.name, name), parameter.prior)
            for name, part in zip(self.names, self.parts, strict=True)
            for parameter in part.parameters
        ]

    @property
    def start(self) -> Array:
        rates = from_simplex(np.array(self.sizes, dtype=float))[: self._rates]
        return np.concatenate([rates, *(part.start for part in self.parts)])

    def parameters_of(self, part: int) -> Array:
        """The indices of the parameters that a partition's likelihood depends on."""
        return np.concatenate([np.arange(self._rates), self._places[part]])

    def only_weighs(self, part: int) -> Array:
        """For each of those, whether it leaves every transition probability as it is."""
        return np.asarray(np.r_[np.zeros(self._rates, bool), self.parts[part].only_weighs])

    def _rate(self, values: Array, part: int) -> Array:
        if not self._rates:
            return np.ones((values.shape[1], 1))
        return to_simplex(values[: self._rates])[:, part, None] * sum(self.sizes) / self.sizes[part]

    def eigensystem(self, values: Array, section: int) -> EigenSystem:
        """Of one section, at parameters (m, B)."""
        part, model = self.sections[section]
        system = model.eigensystem(values[self._places[part]])
        return evolve(system, rates=system.rates * self._rate(values, part))

    def summary(self, values: Array) -> dict[str, float]:
        result: dict[str, float] = {}
        for j, (name, part) in enumerate(zip(self.names, self.parts, strict=True)):
            rate = {"rate": float(self._rate(values[:, None], j)[0, 0])} if self._rates else {}
            result |= {
                _of(key, name): value
                for key, value in (rate | part.summary(values[self._places[j]])).items()
            }
        return result


def _of(parameter: str, partition: str) -> str:
    return f"{parameter}[{partition}]" if partition else parameter
