"""The parser of substitution models' names, which follow IQ-TREE's syntax."""

import re

from attrs import evolve

from equallywrong import InputError
from equallywrong.extending import unknown

from .models import FREE_FREQUENCIES, MATRICES, Substitution

DEFAULT_MODEL = {"nucleotide": "GTR+G4", "protein": "LG+G4"}
_SYNONYMS = {"JC69": "JC", "K2P": "K80", "HKY85": "HKY"}


def parse_model(text: str, alphabet: str | None) -> Substitution:
    """Such as `JC`, `HKY+G4`, `GTR+F+I+G4` or `LG+H3`; for data of this `alphabet`, if any."""
    first, *rest = text.upper().replace(" ", "").split("+")
    for other, matrices in MATRICES.items():
        found = [matrix for matrix in matrices if matrix.upper() == _SYNONYMS.get(first, first)]
        if found and alphabet not in (None, other):
            raise InputError(
                f"{found[0]} is a {other} model, but the alignment holds {alphabet} data."
            )
        if found:
            break
    else:
        raise unknown("substitution model", text, MATRICES[alphabet or "nucleotide"])
    model = Substitution(other, found[0], "free" if found[0] in FREE_FREQUENCIES else "model")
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
