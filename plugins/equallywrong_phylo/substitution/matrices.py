"""The named rate matrices, and the published numbers of the empirical ones.

A nucleotide matrix is a line in `RATE_CLASSES`, and a protein matrix an entry in
`amino_acids.json`.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from equallywrong import Array

STATES = {"nucleotide": "ACGT", "protein": "ARNDCQEGHILKMFPSTWYV", "standard": "0123456789"}
PAIRS = "AC", "AG", "AT", "CG", "CT", "GT"
_FAMILIES = {
    ("JC", "F81"): "000000",
    ("K80", "HKY"): "010010",
    ("TNe", "TN"): "010020",
    ("K81", "K81u"): "012210",
    ("TPM2", "TPM2u"): "010212",
    ("TPM3", "TPM3u"): "012012",
    ("TIMe", "TIM"): "012230",
    ("TIM2e", "TIM2"): "010232",
    ("TIM3e", "TIM3"): "012032",
    ("TVMe", "TVM"): "012314",
    ("SYM", "GTR"): "012345",
}
"""Each has a name for equal frequencies, and one for unequal."""
RATE_CLASSES = {name: tuple(map(int, code)) for names, code in _FAMILIES.items() for name in names}
"""For each of the `PAIRS`, a number that it shares with those that have the same rate."""
FREE_FREQUENCIES = tuple(unequal for _, unequal in _FAMILIES)
"""The matrices whose state frequencies are estimated unless the name says otherwise."""
EQUAL_RATES = "JC", "F81", "Poisson", "Mk"
PROFILE_COUNTS = 10, 20, 30, 40, 50, 60
_LEAST_WEIGHT = 0.001
"""Of a profile, as in IQ-TREE. It raises one of C60's."""


@cache
def _table(name: str) -> dict[str, Any]:
    return dict(json.loads((files(__package__) / f"{name}.json").read_text("utf-8")))


MATRICES = {
    "nucleotide": tuple(RATE_CLASSES),
    "protein": ("Poisson", *_table("amino_acids")),
    "standard": ("Mk",),
}


@cache
def published_matrix(matrix: str, size: int) -> tuple[Array, Array]:
    """Exchangeabilities, with a zero diagonal, and frequencies. All are equal unless empirical."""
    if (entry := _table("amino_acids").get(matrix)) is None:
        return 1 - np.eye(size), np.full(size, 1 / size)
    lower = np.zeros((size, size))
    lower[np.tril_indices(size, -1)] = entry["lower_triangle"]
    return lower + lower.T, np.divide(entry["frequencies"], sum(entry["frequencies"]))


@cache
def published_profiles(count: int) -> tuple[Array, Array]:
    """The weights (count,) and amino-acid frequencies (count, 20) of one of C10 to C60."""
    entry = _table("profiles")[f"C{count}"]
    weights, profiles = np.maximum(entry["weights"], _LEAST_WEIGHT), np.array(entry["profiles"])
    return weights / weights.sum(), profiles / profiles.sum(axis=1, keepdims=True)
