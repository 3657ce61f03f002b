"""Time-reversible substitution models of nucleotides and amino acids.

To add one, list it in `MATRICES`. An empirical protein model then needs only its entry in
`amino_acids.json`. A model with free parameters declares them in `Substitution._groups`, and puts
them in its matrix in `Substitution._exchangeabilities`.
"""

import json
from functools import cache, cached_property
from importlib.resources import files
from itertools import permutations
from typing import Literal, Self

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Exponential, Parameter, Uniform

from .eigensystem import EigenSystem, decompose_rate_matrix
from .gamma_rates import TransformedShapePrior, gamma_rates
from .stick_breaking import from_simplex, ordered_simplex, simplex_parameters, to_simplex

STATES = {"nucleotide": "ACGT", "protein": "ARNDCQEGHILKMFPSTWYV"}
MATRICES = {
    "nucleotide": ("JC", "K80", "F81", "HKY", "GTR"),
    "protein": ("Poisson", "JTT", "WAG", "LG"),
}
FREE_FREQUENCIES = "F81", "HKY", "GTR"
"""The matrices whose state frequencies are estimated unless the name says otherwise."""
# Transversions come first, so that in stick-breaking no small rate is a large one's remainder.
_PAIRS = "AC", "AT", "CG", "GT", "AG", "CT"
_TRANSFORMS = {"pairs": to_simplex, "frequencies": to_simplex, "classes": ordered_simplex}
"""Ordering the classes removes label switching, and keeps the marginal likelihood."""
_EM_STEPS = 8
"""For empirical frequencies. Ambiguous characters are few, so EM converges quickly."""
_MIN_FREQUENCY = 1e-4
"""An absent state would make the rate matrix singular."""


@frozen(eq=False)
class Substitution:
    """A rate matrix with its state frequencies, rates across sites (+G, +I) and classes (+H)."""

    alphabet: str
    matrix: str
    frequencies: Literal["model", "counted", "free"]
    gamma: int = 0
    invariant: bool = False
    classes: int = 1
    counted: Array | None = None
    """The state frequencies in the data."""

    @property
    def size(self) -> int:
        return len(STATES[self.alphabet])

    @property
    def hidden_states(self) -> int:
        """A site's state, rate category and class of branch lengths, taken together."""
        return self.size * (max(self.gamma, 1) + self.invariant) * self.classes

    @property
    def is_jukes_cantor(self) -> bool:
        """Whether frequencies, exchangeabilities and site rates are all equal; +H is allowed."""
        equal_frequencies = self.matrix in ("JC", "F81") and self.frequencies == "model"
        return equal_frequencies and not (self.gamma or self.invariant)

    @property
    def name(self) -> str:
        free_by_default = self.matrix in FREE_FREQUENCIES
        frequencies = {
            "counted": "+F",
            "free": "+FO" * (not free_by_default),
            "model": "+FQ" * free_by_default,
        }
        rates = "+I" * self.invariant + f"+G{self.gamma}" * bool(self.gamma)
        return (
            self.matrix
            + frequencies[self.frequencies]
            + rates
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

    @property
    def _simplex_labels(self) -> dict[str, list[str]]:
        return {
            "pairs": [f"rate_{pair}" for pair in _PAIRS],
            "frequencies": [f"pi_{state}" for state in STATES[self.alphabet]],
            "classes": [f"class_{h + 1}" for h in range(self.classes)],
        }

    @cached_property
    def _groups(self) -> dict[str, tuple[list[Parameter], Array]]:
        """Each group of parameters, with its starting values."""
        groups = {}

        def add_simplex(group: str, start: Array) -> None:
            groups[group] = simplex_parameters(self._simplex_labels[group]), from_simplex(start)

        if self.matrix in ("K80", "HKY"):
            groups["kappa"] = [Parameter("kappa/(1+kappa)", Uniform(0, 1))], np.array([0.75])
        if self.matrix == "GTR":
            add_simplex("pairs", np.array([1.0, 1, 1, 1, 3, 3]))
        if self.frequencies == "free":
            start = np.ones(self.size) if self.counted is None else self.counted + 0.003
            add_simplex("frequencies", start)
        if self.gamma and self.invariant:
            groups["alpha"] = [Parameter("1/(1+alpha)", TransformedShapePrior())], np.array([0.55])
        elif self.gamma:
            groups["alpha"] = [Parameter("alpha", Exponential(1))], np.array([0.7])
        if self.invariant:
            groups["invariant"] = [Parameter("p_invariant", Uniform(0, 1))], np.array([0.2])
        if self.classes > 1:
            add_simplex("classes", np.ones(self.classes))
        return groups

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
            result[group] = _TRANSFORMS.get(group, np.transpose)(part)
        if self.gamma and self.invariant:
            result["alpha"] = 1 / np.maximum(result["alpha"], 1e-12) - 1
        if "kappa" in result:
            result["kappa"] = result["kappa"] / np.maximum(1 - result["kappa"], 1e-12)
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
        """At parameters (m, B), scaled to one expected substitution per site and unit length."""
        named, count = self.natural(values), values.shape[1]
        rates = gamma_rates(named["alpha"], self.gamma) if self.gamma else np.ones((count, 1))
        weights = np.full(rates.shape, 1 / rates.shape[1])
        if self.invariant:
            varying = np.maximum(1 - named["invariant"], 1e-12)
            rates = np.c_[rates / varying, np.zeros(count)]
            weights = np.c_[weights * varying, named["invariant"]]
        weights = named.get("classes", np.ones((count, 1)))[..., None] * weights[:, None]

        if named.keys() & {"kappa", "pairs", "frequencies"}:
            decomposition = decompose_rate_matrix(*self._exchangeabilities(named, count))
        else:
            decomposition = tuple(array.repeat(count, axis=0) for array in self._fixed_matrix)
        frequencies, eigenvalues, right, left = decomposition
        return EigenSystem(frequencies, eigenvalues, right, left, rates, weights)

    @cached_property
    def _fixed_matrix(self) -> tuple[Array, ...]:
        return decompose_rate_matrix(*self._exchangeabilities({}, 1))

    def symmetries(self) -> set[tuple[int, ...]]:
        """The relabellings of the four nucleotides that change no likelihood, at any parameters."""
        generic = np.random.default_rng(0).uniform(0.1, 0.9, (len(self.parameters), 1))
        (exchangeabilities,), (frequencies,) = self._exchangeabilities(self.natural(generic), 1)
        rates = exchangeabilities * frequencies
        orders = permutations(range(4))
        return {order for order in orders if (rates[np.ix_(order, order)] == rates).all()}

    def _exchangeabilities(self, named: dict[str, Array], count: int) -> tuple[Array, Array]:
        """Exchangeabilities (B, S, S) and frequencies (B, S)."""
        exchangeabilities, frequencies = _published(self.matrix, self.size)
        exchangeabilities = np.tile(exchangeabilities, (count, 1, 1))
        if "kappa" in named:
            exchangeabilities[:, [0, 2, 1, 3], [2, 0, 3, 1]] = named["kappa"]
        if "pairs" in named:
            i, j = np.array([["ACGT".index(state) for state in pair] for pair in _PAIRS]).T
            exchangeabilities[:, i, j] = exchangeabilities[:, j, i] = named["pairs"]
        if self.frequencies == "counted" and self.counted is not None:
            frequencies = self.counted
        frequencies = named.get("frequencies", np.tile(frequencies, (count, 1)))
        return exchangeabilities, np.maximum(frequencies, 1e-12)


@cache
def _published(matrix: str, size: int) -> tuple[Array, Array]:
    """Exchangeabilities, with a zero diagonal, and frequencies."""
    if size == 4 or matrix == "Poisson":
        return 1 - np.eye(size), np.full(size, 1 / size)
    table = json.loads((files(__package__) / "amino_acids.json").read_text("utf-8"))[matrix]
    lower = np.zeros((size, size))
    lower[np.tril_indices(size, -1)] = table["lower_triangle"]
    return lower + lower.T, np.divide(table["frequencies"], sum(table["frequencies"]))
