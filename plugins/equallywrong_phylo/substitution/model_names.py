"""The parser of substitution models' names, as IQ-TREE, RAxML and PartitionFinder write them."""

import math
import re
from collections.abc import Sequence

from attrs import evolve

from equallywrong import InputError
from equallywrong.extending import unknown

from .matrices import FREE_FREQUENCIES, MATRICES, PROFILE_COUNTS, RATE_CLASSES
from .models import Substitution
from .spellings import expanded, nearest

DEFAULT_MODEL = {"nucleotide": "GTR+G4", "protein": "LG+G4", "standard": "Mk+G4+ASC"}
_TERM = re.compile(r"([^{}]*)((?:\{[^{}]*\})*)")
_BETWEEN_TERMS = re.compile(r"(?:\+|(?=\*))(?![^{]*\})")
_KINDS = {
    "frequencies": r"F[CEOQU]?|X",
    "invariant": r"I[OU]?",
    "rates": r"G([2-9]|1[0-6])?M?|R([2-9]|10)?",
    "profiles": "|".join(f"C{count}" for count in PROFILE_COUNTS),
    "classes": r"H[2-6]",
    "ascertainment": r"ASC(_LEWIS)?|NOASC",
    # RAxML-NG's rate of a partition, which is always estimated here.
    "scaler": r"BU?",
}
_ADVICE = "Use +F, +FO, +FQ, +I, +G2 to +G16, +R2 to +R10, +ASC, +C10 to +C60 or +H2 to +H6."


def parse_model(text: str, alphabet: str | None) -> Substitution:
    """Such as `JC`, `TIM2+F+I+R3`, `LG+C20+G4` or `LGF`; for data of this `alphabet`, if any.

    Values in braces are fixed.
    """
    (word, rates), *terms = _terms(text)
    if (known := expanded(word)) is None:
        if ours := nearest(word):
            name = re.split(r"[+{]", text)[0].strip()
            raise InputError(f"The model {name} is not supported. The nearest is {ours}.")
        raise unknown("substitution model", text, MATRICES.get(alphabet or "", RATE_CLASSES))
    (matrix, *implied), gamma = known
    [kind] = (kind for kind, names in MATRICES.items() if matrix in names)
    if alphabet not in (None, kind):
        raise InputError(f"{matrix} is a {kind} model, but the alignment holds {alphabet} data.")
    model = Substitution(kind, matrix, "free" if matrix in FREE_FREQUENCIES else "model")
    seen = set()
    try:
        model = _with_exchangeabilities(model, sum(rates, ()))
        for term, values in [*((term, []) for term in implied), *terms]:
            group = next((k for k, form in _KINDS.items() if re.fullmatch(form, term)), None)
            if group is None:
                raise InputError(f"has the term {'+' * (term[:1] != '*')}{term}. {_ADVICE}")
            if group in seen:
                raise InputError("gives the same kind of term twice.")
            seen.add(group)
            model = _with_term(model, group, term, values)
    except InputError as error:
        raise InputError(f"The model {text!r} {error}") from None
    if model.ascertained and model.invariant:
        raise InputError(f"The model {text!r} has +I, but under +ASC no site is invariant.")
    # IQ-TREE defines C10 to C60 with gamma rates.
    return evolve(model, gamma=4) if (gamma or model.profiles) and "rates" not in seen else model


def _terms(text: str) -> list[tuple[str, list[tuple[float, ...]]]]:
    """Each term's word, and the numbers in each of its pairs of braces."""
    terms = []
    for piece in _BETWEEN_TERMS.split("".join(text.upper().split())):
        if not (found := _TERM.fullmatch(piece)):
            raise InputError(f"The model {text!r} has braces that are nested or do not match.")
        lists = [re.split("[,/]", inner) for inner in re.findall(r"\{(.*?)\}", found[2])]
        try:
            values = [tuple(map(float, words)) for words in lists]
        except ValueError:
            values = [(math.nan,)]
        if not all(0 <= value < math.inf for row in values for value in row):
            raise InputError(f"The model {text!r} needs numbers of 0 or more in its braces.")
        terms.append((found[1], values))
    return terms


def _check_count(values: Sequence[float], term: str, count: int) -> None:
    if len(values) != count:
        raise InputError(f"gives {term} {len(values)} values in braces, and it takes {count}.")


def _fixing(model: Substitution, **groups: Sequence[float]) -> Substitution:
    return evolve(model, fixed={**model.fixed, **groups})


def _proportions(values: Sequence[float], term: str) -> list[float]:
    if not sum(values):
        raise InputError(f"gives {term} only zeros.")
    return [value / sum(values) for value in values]


def _with_exchangeabilities(model: Substitution, values: Sequence[float]) -> Substitution:
    """IQ-TREE gives each distinct rate but G-T's, which is 1. RAxML-NG gives each, or all six."""
    if not values:
        return model
    classes, count = RATE_CLASSES.get(model.matrix, (0,)), max(len(model.rate_classes), 1)
    if len(values) == len(classes):
        if len(set(zip(classes, values, strict=True))) > count:
            raise InputError(f"gives different values to rates that {model.matrix} makes equal.")
        values = [values[classes.index(j)] for j in range(count)]
    elif len(values) != count:
        _check_count(values, model.matrix, count - 1)
        values = [*values[: classes[-1]], 1, *values[classes[-1] :]]
    if not values[classes[-1]]:
        raise InputError("gives G-T, the unit of the other rates, a rate of 0.")
    if count > 2:
        return _fixing(model, pairs=_proportions([values[j] for j in model.rate_classes], "rates"))
    return _fixing(model, kappa=[values[1] / values[0]]) if count == 2 else model


def _with_term(
    model: Substitution, kind: str, term: str, lists: list[tuple[float, ...]]
) -> Substitution:
    values, number = sum(lists, ()), int(re.sub(r"\D", "", term) or 4)
    if kind == "frequencies":
        return _with_frequencies(model, term, values)
    if kind == "invariant":
        if values or term == "IU":
            _check_count(values, "+I", 1)
            if values[0] >= 1:
                raise InputError("needs a proportion of invariant sites below 1.")
            model = _fixing(model, invariant=values)
        return evolve(model, invariant=True)
    if term[0] == "G":
        if values:
            _check_count(values, "+G", 1)
            model = _fixing(model, alpha=values)
        return evolve(model, gamma=number)
    if term[0] == "R":
        if values:
            _check_count(values, f"+R{number}", 2 * number)
            # RAxML-NG gives the rates and then the weights; IQ-TREE each weight and its rate.
            as_lists = [len(row) for row in lists] == [number, number]
            rates, weights = lists if as_lists else (values[1::2], values[::2])
            _proportions([r * w for r, w in zip(rates, weights, strict=True)], "+R")
            model = _fixing(model, rates=rates, weights=_proportions(weights, "+R"))
        return evolve(model, free_rates=number)
    if kind == "scaler":
        return model
    _check_count(values, f"+{term}", 0)
    if kind == "ascertainment":
        return evolve(model, ascertained=term != "NOASC")
    if kind == "classes":
        return evolve(model, classes=number)
    if model.alphabet != "protein":
        raise InputError(f"has +{term}, whose profiles are of amino acids.")
    return evolve(model, profiles=number)


def _with_frequencies(model: Substitution, term: str, values: Sequence[float]) -> Substitution:
    if model.alphabet == "standard" and (values or term not in ("FQ", "FE")):
        raise InputError(f"has +{term}, but the states of Mk are equally frequent.")
    if values or term == "FU":
        _check_count(values, "+F", model.size)
        if sum(value > 0 for value in values) < 2:
            raise InputError("needs two states or more with a frequency above 0.")
        return _fixing(evolve(model, frequencies="free"), frequencies=_proportions(values, "+F"))
    if term in ("FQ", "FE"):
        return evolve(model, frequencies="equal" if model.alphabet == "protein" else "model")
    return evolve(model, frequencies="counted" if term in ("F", "FC") else "free")
