"""The parser of substitution models' names, which follow IQ-TREE's syntax."""

import re

from attrs import evolve

from equallywrong import InputError
from equallywrong.extending import unknown

from .models import FREE_FREQUENCIES, MATRICES, Substitution

DEFAULT_MODEL = {"nucleotide": "GTR+G4", "protein": "LG+G4"}
_SYNONYMS = {"JC69": "JC", "K2P": "K80", "HKY85": "HKY"}
_KNOWN = {name.upper(): (kind, name) for kind, names in MATRICES.items() for name in names}


def parse_model(text: str, alphabet: str | None) -> Substitution:
    """Such as `JC`, `HKY+G4`, `GTR+F+I+G4` or `LG+H3`; for data of this `alphabet`, if any."""
    first, *rest = text.upper().replace(" ", "").split("+")
    if (key := _SYNONYMS.get(first, first)) not in _KNOWN:
        raise unknown("substitution model", text, MATRICES[alphabet or "nucleotide"])
    kind, matrix = _KNOWN[key]
    if alphabet not in (None, kind):
        raise InputError(f"{matrix} is a {kind} model, but the alignment holds {alphabet} data.")
    model = Substitution(kind, matrix, "free" if matrix in FREE_FREQUENCIES else "model")
    if len({part[:1] for part in rest}) < len(rest):
        raise InputError(f"The model {text!r} gives the same kind of term twice.")
    for part in rest:
        if part in ("F", "FO"):
            model = evolve(model, frequencies="counted" if part == "F" else "free")
        elif part == "FQ" and kind == "nucleotide":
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
