"""Substitution models, spelled as IQ-TREE spells them."""

import json
import re
from functools import cache, cached_property
from importlib.resources import files
from itertools import permutations
from typing import Literal, Self

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong import Array, Exponential, InputError, Parameter, Uniform
from equallywrong.extending import unknown
from equallywrong_phylo.substitution.stick_breaking import (
    falling_shares,
    parts_of,
    share_parameters,
    shares,
)

STATES = {"nucleotide": "ACGT", "protein": "ARNDCQEGHILKMFPSTWYV"}
DEFAULT_MODEL = {"nucleotide": "GTR+G4", "protein": "LG+G4"}
_BASES = {
    "nucleotide": ("JC", "K80", "F81", "HKY", "GTR"),
    "protein": ("Poisson", "JTT", "WAG", "LG"),
}
_SYNONYMS = {"JC69": "JC", "K2P": "K80", "HKY85": "HKY"}
# Transversions come first, so that the small rates are not what is left of the large ones.
_PAIRS = "AC", "AT", "CG", "GT", "AG", "CT"


@frozen(eq=False)
class Process:
    """A reversible Markov process at B values of its parameters, with H classes of branch
    lengths and G categories of rate."""

    frequencies: Array
    """(B, S)"""
    decays: Array
    right: Array
    left: Array
    """The rate matrix is right · diag(decays) · left: (B, S), (B, S, S) and (B, S, S)."""
    rates: Array
    """(B, G)"""
    weights: Array
    """(B, H, G)"""


@frozen
class _Unevenness:
    """1 / (1 + α), where α is exponential with mean 1.

    Invariant sites can stand in for a small α. On this scale the ridge between them is straight.
    """

    low: float = 0.0
    high: float = 1.0

    def log_density(self, x: Array) -> Array:
        return np.asarray(1 - 1 / x - 2 * np.log(x))

    def quantile(self, u: Array) -> Array:
        return np.asarray(1 / (1 - np.log(u)))


@frozen(eq=False)
class Substitution:
    alphabet: str
    base: str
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
    def name(self) -> str:
        free_by_default = self.base in ("F81", "HKY", "GTR")
        frequencies = {
            "counted": "+F",
            "free": "+FO" * (not free_by_default),
            "model": "+FQ" * free_by_default,
        }
        rates = "+I" * self.invariant + f"+G{self.gamma}" * bool(self.gamma)
        return (
            self.base
            + frequencies[self.frequencies]
            + rates
            + f"+H{self.classes}" * (self.classes > 1)
        )

    def counting(self, patterns: Array, counts: Array) -> Self:
        """With the frequencies of these data, in which ambiguous characters are shared out."""
        masks, index = np.unique(patterns, return_inverse=True)
        totals = np.bincount(index.ravel(), np.repeat(counts, patterns.shape[1]))
        allowed = masks[:, None] >> np.arange(self.size) & 1
        totals[allowed.all(axis=1)] = 1e-9
        frequencies = np.ones(self.size)
        for _ in range(8):
            frequencies = frequencies * (totals / (allowed @ frequencies) @ allowed) / totals.sum()
        # An absent state would make the matrix singular.
        frequencies = np.maximum(frequencies, 1e-4)
        return evolve(self, counted=frequencies / frequencies.sum())

    @cached_property
    def _groups(self) -> dict[str, tuple[list[Parameter], Array]]:
        """Each group of parameters, with the values that a search starts from."""
        groups = {}
        if self.base in ("K80", "HKY"):
            groups["kappa"] = [Parameter("kappa/(1+kappa)", Uniform(0, 1))], np.array([0.75])
        if self.base == "GTR":
            groups["pairs"] = (
                share_parameters([f"rate_{p}" for p in _PAIRS]),
                parts_of(np.array([1.0, 1, 1, 1, 3, 3])),
            )
        if self.frequencies == "free":
            start = np.ones(self.size) if self.counted is None else self.counted + 0.003
            groups["frequencies"] = (
                share_parameters([f"pi_{s}" for s in STATES[self.alphabet]]),
                parts_of(start),
            )
        if self.gamma and self.invariant:
            groups["alpha"] = [Parameter("1/(1+alpha)", _Unevenness())], np.array([0.55])
        elif self.gamma:
            groups["alpha"] = [Parameter("alpha", Exponential(1))], np.array([0.7])
        if self.invariant:
            groups["invariant"] = [Parameter("p_invariant", Uniform(0, 1))], np.array([0.2])
        if self.classes > 1:
            names = [f"class_{h + 1}" for h in range(self.classes)]
            groups["classes"] = share_parameters(names), parts_of(np.ones(self.classes))
        return groups

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for own, _ in self._groups.values() for parameter in own]

    @property
    def start(self) -> Array:
        return np.concatenate([np.empty(0), *(start for _, start in self._groups.values())])

    def natural(self, values: Array) -> dict[str, Array]:
        """The parameters (m, B) by group, each (B, k), on the scale that people quote."""
        result, used = {}, 0
        for group, (own, _) in self._groups.items():
            part, used = values[used : used + len(own)], used + len(own)
            # Classes in falling order leave one of each set of relabellings, and the same integral.
            result[group] = {"pairs": shares, "frequencies": shares, "classes": falling_shares}.get(
                group, np.transpose
            )(part)
        if self.gamma and self.invariant:
            result["alpha"] = 1 / np.maximum(result["alpha"], 1e-12) - 1
        if "kappa" in result:
            result["kappa"] = result["kappa"] / np.maximum(1 - result["kappa"], 1e-12)
        return result

    def summary(self, values: Array) -> dict[str, float]:
        """The parameters (m,) by name, on the scale that people quote."""
        labels = {
            "pairs": [f"rate_{pair}" for pair in _PAIRS],
            "frequencies": [f"pi_{state}" for state in STATES[self.alphabet]],
            "classes": [f"class_{h + 1}" for h in range(self.classes)],
        }
        return {
            name: float(value)
            for group, own in self.natural(values[:, None]).items()
            for name, value in zip(labels.get(group, [group]), own[0], strict=True)
        }

    def process(self, values: Array) -> Process:
        """At parameters (m, B). The mean rate is 1."""
        named, count = self.natural(values), values.shape[1]
        rates = gamma_rates(named["alpha"], self.gamma) if self.gamma else np.ones((count, 1))
        weights = np.full(rates.shape, 1 / rates.shape[1])
        if self.invariant:
            varying = np.maximum(1 - named["invariant"], 1e-12)
            rates = np.c_[rates / varying, np.zeros(count)]
            weights = np.c_[weights * varying, named["invariant"]]
        weights = named.get("classes", np.ones((count, 1)))[..., None] * weights[:, None]

        if named.keys() & {"kappa", "pairs", "frequencies"}:
            return Process(*_decomposed(*self._exchange(named, count)), rates, weights)
        frequencies, decays, right, left = (own.repeat(count, axis=0) for own in self._fixed_matrix)
        return Process(frequencies, decays, right, left, rates, weights)

    @cached_property
    def _fixed_matrix(self) -> tuple[Array, Array, Array, Array]:
        return _decomposed(*self._exchange({}, 1))

    def symmetries(self) -> set[tuple[int, ...]]:
        """The relabellings of the four nucleotides that change no likelihood, at any parameters."""
        generic = np.random.default_rng(0).uniform(0.1, 0.9, (len(self.parameters), 1))
        (exchange,), (frequencies,) = self._exchange(self.natural(generic), 1)
        rates = exchange * frequencies
        return {own for own in permutations(range(4)) if (rates[np.ix_(own, own)] == rates).all()}

    def _exchange(self, named: dict[str, Array], count: int) -> tuple[Array, Array]:
        """Exchangeabilities (B, S, S) and frequencies (B, S)."""
        exchange, frequencies = _published(self.base, self.size)
        exchange = np.tile(exchange, (count, 1, 1))
        if "kappa" in named:
            exchange[:, [0, 2, 1, 3], [2, 0, 3, 1]] = named["kappa"]
        if "pairs" in named:
            i, j = np.array([["ACGT".index(state) for state in pair] for pair in _PAIRS]).T
            exchange[:, i, j] = exchange[:, j, i] = named["pairs"]
        if self.frequencies == "counted" and self.counted is not None:
            frequencies = self.counted
        frequencies = named.get("frequencies", np.tile(frequencies, (count, 1)))
        return exchange, np.maximum(frequencies, 1e-12)


def _decomposed(exchange: Array, frequencies: Array) -> tuple[Array, Array, Array, Array]:
    """The first four fields of a `Process`, by way of the rate matrix's symmetric form."""
    root, identity = np.sqrt(frequencies), np.eye(frequencies.shape[1])
    leaving = (exchange @ frequencies[..., None])[..., 0]
    symmetric = exchange * root[:, None] * root[..., None] - leaving[:, None] * identity
    mean_rate = (leaving * frequencies).sum(axis=1)
    decays, vectors = np.linalg.eigh(symmetric / mean_rate[:, None, None])
    decays[:, -1] = 0
    return frequencies, decays, vectors / root[..., None], vectors.mT * root[:, None]


def gamma_rates(alpha: Array, categories: int) -> Array:
    """(B, categories): the mean rate of each equally likely category (Yang 1994)."""
    alpha, below = alpha.clip(2e-3, 1e4), np.zeros((len(alpha), categories + 1))
    cuts = scipy.special.gammaincinv(alpha, np.arange(1, categories) / categories)
    below[:, 1:-1], below[:, -1] = scipy.special.gammainc(alpha + 1, cuts), 1
    return np.diff(below) * categories


@cache
def _published(base: str, size: int) -> tuple[Array, Array]:
    """Exchangeabilities, with a zero diagonal, and frequencies."""
    if size == 4 or base == "Poisson":
        return 1 - np.eye(size), np.full(size, 1 / size)
    table = json.loads((files(__package__) / "amino_acids.json").read_text("utf-8"))[base]
    lower = np.zeros((size, size))
    lower[np.tril_indices(size, -1)] = table["lower_triangle"]
    return lower + lower.T, np.divide(table["frequencies"], sum(table["frequencies"]))


def parse_model(text: str, alphabet: str | None) -> Substitution:
    """Such as `JC`, `HKY+G4`, `GTR+F+I+G4` or `LG+H3`; for data of this `alphabet`, if any."""
    first, *rest = text.upper().replace(" ", "").split("+")
    for other, bases in _BASES.items():
        found = [base for base in bases if base.upper() == _SYNONYMS.get(first, first)]
        if found and alphabet not in (None, other):
            raise InputError(
                f"{found[0]} is a {other} model, but the alignment holds {alphabet} data."
            )
        if found:
            break
    else:
        raise unknown("substitution model", text, _BASES[alphabet or "nucleotide"])
    model = Substitution(other, found[0], "free" if found[0] in ("F81", "HKY", "GTR") else "model")
    if len({part[:1] for part in rest}) < len(rest):
        raise InputError(f"The model {text!r} gives the same kind of term twice.")
    for part in rest:
        if part in ("F", "FO"):
            model = evolve(model, frequencies="counted" if part == "F" else "free")
        elif part == "FQ" and other == "nucleotide":
            model = evolve(model, frequencies="model")
        elif part == "I":
            model = evolve(model, invariant=True)
        elif re.fullmatch(r"G([2-9]|1[0-6])?", part):
            model = evolve(model, gamma=int(part[1:] or 4))
        elif re.fullmatch(r"H[2-6]", part):
            model = evolve(model, classes=int(part[1:]))
        else:
            raise InputError(
                f"The model {text!r} has the term +{part}. Use +F, +FO, +I, +G2 to +G16 or +H2 to "
                "+H6."
            )
    return model
