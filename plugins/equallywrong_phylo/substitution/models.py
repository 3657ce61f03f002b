"""Time-reversible substitution models.

A model declares its parameters in `Substitution._groups`, and uses them in `_rate_matrices` or
`_site_rates`.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Literal, Self

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, Exponential, Parameter, Uniform

from .eigensystem import EigenSystem, decompose_rate_matrix
from .gamma_rates import TransformedShapePrior, gamma_rates
from .matrices import (
    EQUAL_RATES,
    FREE_FREQUENCIES,
    PAIRS,
    RATE_CLASSES,
    STATES,
    published_matrix,
    published_profiles,
)
from .stick_breaking import (
    from_ordered_simplex,
    from_simplex,
    ordered_simplex,
    simplex_parameters,
    to_simplex,
)

_TRANSITIONS = "AG", "CT"
_ORDERED = "rates", "classes"
"""Ordering these groups removes label switching, and keeps the marginal likelihood."""
_START_SHAPE = 0.7
"""Of gamma rates, and of the gamma distribution at whose rates free ones start."""
_EM_STEPS = 8
"""For empirical frequencies. Ambiguous characters are few, so EM converges quickly."""
_MIN_FREQUENCY = 1e-4
"""An absent state would make the rate matrix singular."""


@frozen(eq=False)
class Substitution:
    """Rate matrices with their state frequencies, rates across sites, and classes (+H)."""

    alphabet: str
    matrix: str
    frequencies: Literal["model", "equal", "counted", "free"]
    """In a profile mixture, any but the model's own make one more profile."""
    gamma: int = 0
    invariant: bool = False
    classes: int = 1
    counted: Array | None = None
    """The state frequencies in the data."""
    free_rates: int = 0
    """The number of categories of +R."""
    profiles: int = 0
    """The number of published profiles: 20 for +C20."""
    fixed: Mapping[str, Sequence[float]] = field(factory=dict)
    """Groups of parameters that are not estimated, as `natural` gives them."""
    ascertained: bool | None = None
    """Whether it is conditioned on sites being variable. With None, the data decide."""
    state_counts: tuple[int, ...] = ()
    """The numbers of states that its sites have, if not simply the alphabet's. A 1 stands for the
    constant sites that +ASC leaves out."""

    @property
    def size(self) -> int:
        return max(self.state_counts, default=len(STATES[self.alphabet]))

    @cached_property
    def sections(self) -> tuple["Substitution", ...]:
        """The model for each of the `state_counts`. All have the same parameters."""
        if len(self.state_counts) < 2:
            return (self,)
        left_out = evolve(self, ascertained=False, state_counts=(self.size,))
        return tuple(
            evolve(self, state_counts=(count,)) if count > 1 else left_out
            for count in self.state_counts
        )

    @property
    def matrices(self) -> int:
        return self.profiles + (self.frequencies != "model") if self.profiles else 1

    @property
    def rate_categories(self) -> int:
        return max(self.gamma, self.free_rates, 1) + self.invariant

    @property
    def hidden_states(self) -> int:
        """A site's state, matrix, rate category and class of branch lengths, taken together."""
        return self.size * self.matrices * self.rate_categories * self.classes

    @property
    def is_jukes_cantor(self) -> bool:
        """Whether frequencies, exchangeabilities and site rates are all equal; +H is allowed."""
        equal = self.alphabet == "nucleotide" and self.matrix in EQUAL_RATES
        plain = self.rate_categories == 1 and not self.ascertained
        return equal and plain and self.frequencies == "model"

    @property
    def name(self) -> str:
        """In IQ-TREE's spelling, with fixed values in braces."""

        def braces(values: Sequence[float]) -> str:
            return "{" + ",".join(f"{value:.6g}" for value in values) + "}" if values else ""

        fixed, free_by_default = self.fixed, self.matrix in FREE_FREQUENCIES
        frequencies = {
            "counted": "+F",
            "free": "+FO" * (not free_by_default),
            "model": "+FQ" * free_by_default,
            "equal": "+FQ",
        }[self.frequencies]
        if "frequencies" in fixed:
            frequencies = "+F" + braces(fixed["frequencies"])
        pairs = list(fixed.get("kappa", ()))
        if "pairs" in fixed:
            rates = dict(zip(self.rate_classes, fixed["pairs"], strict=True))
            unit = rates.pop(RATE_CLASSES[self.matrix][-1])
            pairs = [rates[j] / unit for j in sorted(rates)]
        categories = zip(fixed.get("weights", ()), fixed.get("rates", ()), strict=True)
        return (
            self.matrix
            + braces(pairs)
            + f"+C{self.profiles}" * bool(self.profiles)
            + frequencies
            + f"+I{braces(fixed.get('invariant', ()))}" * self.invariant
            + f"+G{self.gamma}{braces(fixed.get('alpha', ()))}" * bool(self.gamma)
            + f"+R{self.free_rates}{braces(sum(categories, ()))}" * bool(self.free_rates)
            + "+ASC" * bool(self.ascertained)
            + f"+H{self.classes}" * (self.classes > 1)
        )

    def with_empirical_frequencies(self, patterns: Array, counts: Array) -> Self:
        """With the state frequencies of these data; ambiguity codes are apportioned by EM."""
        masks, index = np.unique(patterns, return_inverse=True)
        totals = np.bincount(index.ravel(), np.repeat(counts, patterns.shape[1]))
        allowed = masks[:, None] >> np.arange(self.size) & 1
        totals[allowed.all(axis=1)] = 1e-9
        frequencies = np.ones(self.size)
        for _ in range(_EM_STEPS):
            frequencies = frequencies * (totals / (allowed @ frequencies) @ allowed) / totals.sum()
        frequencies = np.maximum(frequencies, _MIN_FREQUENCY)
        return evolve(self, counted=frequencies / frequencies.sum())

    @cached_property
    def rate_classes(self) -> dict[int, list[str]]:
        """The pairs of nucleotides that share each rate, in the order of the parameters.

        Transversions come first, so that in stick-breaking no small rate is a large one's rest.
        """
        classes: dict[int, list[str]] = {}
        numbered = zip(PAIRS, RATE_CLASSES.get(self.matrix, ()), strict=False)
        for pair, j in sorted(numbered, key=lambda item: item[0] in _TRANSITIONS):
            classes.setdefault(j, []).append(pair)
        return classes

    @cached_property
    def _simplex_labels(self) -> dict[str, list[str]]:
        def numbered(name: str, count: int) -> list[str]:
            return [f"{name}_{j + 1}" for j in range(count)]

        return {
            "pairs": ["_".join(["rate", *pairs]) for pairs in self.rate_classes.values()],
            "frequencies": [f"pi_{state}" for state in STATES[self.alphabet]],
            "profiles": ["profile_F"] * (self.matrices > self.profiles)
            + numbered("profile", self.profiles),
            "weights": numbered("weight", self.free_rates),
            "rates": numbered("rate", self.free_rates),
            "classes": numbered("class", self.classes),
        }

    @cached_property
    def _groups(self) -> dict[str, tuple[list[Parameter], Array]]:
        """Each group of free parameters, with its starting values."""
        groups = {}

        def add_simplex(group: str, fractions: Array) -> None:
            groups[group] = simplex_parameters(self._simplex_labels[group]), fractions

        if len(self.rate_classes) == 2:
            groups["kappa"] = [Parameter("kappa/(1+kappa)", Uniform(0, 1))], np.array([0.75])
        if len(self.rate_classes) > 2:
            rates = [3.0 if pairs[0] in _TRANSITIONS else 1 for pairs in self.rate_classes.values()]
            add_simplex("pairs", from_simplex(np.array(rates)))
        if self.frequencies == "free":
            start = np.ones(self.size) if self.counted is None else self.counted + 0.003
            add_simplex("frequencies", from_simplex(start))
        if self.profiles and self.matrices > self.profiles:
            weights, _ = published_profiles(self.profiles)
            add_simplex("profiles", from_simplex(np.r_[weights.max(), weights]))
        if self._shape_is_transformed:
            groups["alpha"] = [Parameter("1/(1+alpha)", TransformedShapePrior())], np.array([0.55])
        elif self.gamma:
            groups["alpha"] = [Parameter("alpha", Exponential(1))], np.array([_START_SHAPE])
        if self.free_rates:
            add_simplex("weights", from_simplex(np.ones(self.free_rates)))
            [start] = gamma_rates(np.array([[_START_SHAPE]]), self.free_rates)
            add_simplex("rates", from_ordered_simplex(start[::-1]))
        if self.invariant:
            groups["invariant"] = [Parameter("p_invariant", Uniform(0, 1))], np.array([0.2])
        if self.classes > 1:
            add_simplex("classes", from_simplex(np.ones(self.classes)))
        return {group: entry for group, entry in groups.items() if group not in self.fixed}

    @property
    def _shape_is_transformed(self) -> bool:
        return bool(self.gamma and self.invariant)

    @property
    def only_weighs(self) -> Array:
        """For each parameter, whether it leaves every transition probability as it is."""
        groups = [group for group, (parameters, _) in self._groups.items() for _ in parameters]
        return np.array([group in ("profiles", "classes") for group in groups], dtype=bool)

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for group, _ in self._groups.values() for parameter in group]

    @property
    def start(self) -> Array:
        return np.concatenate([np.empty(0), *(start for _, start in self._groups.values())])

    def natural(self, values: Array) -> dict[str, Array]:
        """The parameters (m, B) by group, each (B, k), on their conventional scale."""
        result, used = {}, 0
        for group, (parameters, _) in self._groups.items():
            part, used = values[used : used + len(parameters)], used + len(parameters)
            simplex = ordered_simplex if group in _ORDERED else to_simplex
            result[group] = simplex(part) if group in self._simplex_labels else part.T
        if self._shape_is_transformed and "alpha" in result:
            result["alpha"] = 1 / np.maximum(result["alpha"], 1e-12) - 1
        if "kappa" in result:
            result["kappa"] = result["kappa"] / np.maximum(1 - result["kappa"], 1e-12)
        result |= {group: np.tile(row, (values.shape[1], 1)) for group, row in self.fixed.items()}
        if self.free_rates:
            mean = (result["rates"] * result["weights"]).sum(axis=1, keepdims=True)
            result["rates"] = result["rates"] / np.maximum(mean, 1e-12)
        return result

    def summary(self, values: Array) -> dict[str, float]:
        """The parameters (m,) by name, on their conventional scale."""
        return {
            name: float(value)
            for group, estimates in self.natural(values[:, None]).items()
            for name, value in zip(
                self._simplex_labels.get(group, [group]), estimates[0], strict=True
            )
        }

    def eigensystem(self, values: Array) -> EigenSystem:
        """At parameters (m, B). Each matrix has one expected substitution per unit length."""
        named, count = self.natural(values), values.shape[1]
        rates, weights = self._site_rates(named, count)
        shares = published_profiles(self.profiles)[0] if self.profiles else np.ones(1)
        weights = named.get("profiles", shares)[..., None] * weights[:, None]
        weights = named.get("classes", np.ones(1))[..., None, None] * weights[:, None]
        if self._groups.keys() & {"kappa", "pairs", "frequencies"}:
            arrays = decompose_rate_matrix(*self._rate_matrices(named, count))
        else:
            arrays = tuple(np.broadcast_to(a, (count, *a.shape[1:])) for a in self._fixed_matrices)
        frequencies, eigenvalues, right, left = arrays
        return EigenSystem(frequencies, eigenvalues, right, left, rates, weights)

    @cached_property
    def _fixed_matrices(self) -> tuple[Array, ...]:
        return decompose_rate_matrix(*self._rate_matrices(self.natural(self.start[:, None]), 1))

    def symmetries(self) -> set[tuple[int, ...]]:
        """The relabellings of the four nucleotides that change no likelihood, at any parameters."""
        generic = np.random.default_rng(0).uniform(0.1, 0.9, (len(self.parameters), 1))
        exchangeabilities, frequencies = self._rate_matrices(self.natural(generic), 1)
        rates = exchangeabilities[0, 0] * frequencies[0, 0]
        orders = permutations(range(4))
        return {order for order in orders if (rates[np.ix_(order, order)] == rates).all()}

    def _site_rates(self, named: dict[str, Array], count: int) -> tuple[Array, Array]:
        """Each category's rate and weight, (B, G). The mean rate is 1."""
        rates = named.get("rates", np.ones((count, 1)))
        if self.gamma:
            rates = gamma_rates(named["alpha"], self.gamma)
        weights = named.get("weights", np.full(rates.shape, 1 / rates.shape[1]))
        if not self.invariant:
            return rates, weights
        varying = np.maximum(1 - named["invariant"], 1e-12)
        return np.c_[rates / varying, np.zeros(count)], np.c_[weights * varying, named["invariant"]]

    def _rate_matrices(self, named: dict[str, Array], count: int) -> tuple[Array, Array]:
        """Exchangeabilities (B, 1, S, S) and frequencies (B, M, S)."""
        exchangeabilities, frequencies = published_matrix(self.matrix, self.size)
        exchangeabilities = np.tile(exchangeabilities, (count, 1, 1))
        if "kappa" in named:
            exchangeabilities[:, [0, 2, 1, 3], [2, 0, 3, 1]] = named["kappa"]
        if "pairs" in named:
            for pairs, rate in zip(self.rate_classes.values(), named["pairs"].T, strict=True):
                for i, j in (map("ACGT".index, pair) for pair in pairs):
                    exchangeabilities[:, i, j] = exchangeabilities[:, j, i] = rate
        if self.frequencies == "equal":
            frequencies = np.full(self.size, 1 / self.size)
        if self.frequencies == "counted" and self.counted is not None:
            frequencies = self.counted
        frequencies = named.get("frequencies", np.tile(frequencies, (count, 1)))[:, None]
        if self.profiles:
            profiles = np.tile(published_profiles(self.profiles)[1], (count, 1, 1))
            frequencies = np.concatenate([frequencies, profiles], axis=1)[:, -self.matrices :]
        return exchangeabilities[:, None], np.maximum(frequencies, 1e-12)
