"""The settings of `lset` and `prset`, as our names for models and priors."""

import re
from collections.abc import Mapping

import attrs

from equallywrong import InputError
from equallywrong_phylo.branch_priors import GAMMA_DIRICHLET, parse_branch_prior, prior_name
from equallywrong_phylo.text.mrbayes import in_full

# The defaults that we share. A Dirichlet's or a beta's parameters are all this one.
_DEFAULTS = {
    "covarion": ("no", ()),
    "parsmodel": ("no", ()),
    "omegavar": ("equal", ()),
    "tratiopr": ("beta", (1,)),
    "revmatpr": ("dirichlet", (1,)),
    "statefreqpr": ("dirichlet", (1,)),
    "shapepr": ("exponential", (1,)),
    "pinvarpr": ("uniform", (0, 1)),
    "symdirihyperpr": ("fixed", (float("inf"),)),
    "topologypr": ("uniform", ()),
}
LSET = """nucmodel nst code ploidy rates ngammacat nlnormcat nmixtcat nbetacat omegavar covarion
    coding parsmodel""".split()  # noqa: SIM905
PRSET = """tratiopr revmatpr revratepr aamodelpr aarevmatpr omegapr codoncatfreqs statefreqpr
    shapepr pinvarpr ratecorrpr covswitchpr symdirihyperpr topologypr brlenspr treeagepr
    speciationpr extinctionpr fossilizationpr samplestrat sampleprob popsizepr popvarpr nodeagepr
    clockratepr clockvarpr igrvarpr ratepr generatepr""".split()  # noqa: SIM905
_MODEL_KEYS = "nucmodel", "nst", "rates", "ngammacat", "coding", "aamodelpr"
_RATES = "equal", "gamma", "propinv", "invgamma", "lnorm", "adgamma", "kmixture"
# By nst: with unequal frequencies, with equal ones, and the parameter of the rates.
_MATRICES = {"1": ("F81", "JC", ""), "2": ("HKY", "K80", "tratio"), "6": ("GTR", "SYM", "revmat")}
_PROTEIN_MATRICES = {
    name.lower(): name
    for name in ("Poisson", "Dayhoff", "mtREV", "mtMAM", "WAG", "rtREV", "cpREV", "VT", "LG")
} | {"jones": "JTT", "blosum": "Blosum62", "equalin": "Poisson", "gtr": "GTR20"}
_CALL = re.compile(r"([^()]*)(?:\((.*)\))?")


@attrs.frozen
class Model:
    name: str
    parameters: tuple[str, ...]
    """Those that are free, as `link` calls them."""
    unfollowed: tuple[str, ...]


def is_applicable(key: str, value: str, alphabet: str) -> bool:
    """MrBayes passes over morphology when it sets a model that only sequences can have."""
    invariant = key == "rates" and in_full(value, _RATES) in ("propinv", "invgamma")
    return alphabet != "standard" or not (invariant or key in ("nucmodel", "statefreqpr"))


def sets_model(settings: Mapping[str, str]) -> bool:
    """Whether any setting bears on the substitution model."""
    return bool(settings.keys() & {*_MODEL_KEYS, *_DEFAULTS} - {"topologypr"})


def substitution_model(settings: Mapping[str, str], alphabet: str) -> Model:
    """MrBayes's defaults fill in what is not set."""
    followed = {key for key, value in settings.items() if _is_default(key, value)}
    followed |= {"nst", "aamodelpr", "coding", "ngammacat"}
    if in_full(settings.get("nucmodel", ""), ["4by4", "protein"]) == (
        "protein" if alphabet == "protein" else "4by4"
    ):
        followed.add("nucmodel")
    matrices = {"nucleotide": _nucleotide_matrix, "protein": _protein_matrix, "standard": _mk}
    name, parameters = matrices[alphabet](settings, followed)
    rates = in_full(settings.get("rates", "equal"), _RATES)
    if rates in _RATES[:4]:
        followed.add("rates")
    if rates in ("propinv", "invgamma"):
        name += "+I" + _fixed(settings, "pinvarpr", 1, followed)
        parameters.append("pinvar")
    if rates not in ("equal", "propinv"):
        name += f"+G{settings.get('ngammacat', 4)}" + _fixed(settings, "shapepr", 1, followed)
        parameters.append("shape")
    unused = {
        f"{one}pr" for one in ("tratio", "revmat", "shape", "pinvar") if one not in parameters
    }
    unfollowed = [
        _written(key, value)
        for key, value in settings.items()
        if sets_model({key: value}) and key not in followed | unused
    ]
    free = (one for one in parameters if one and not _is_fixed(settings, f"{one}pr", followed))
    return Model(name, tuple(free), tuple(unfollowed))


def _is_fixed(settings: Mapping[str, str], key: str, followed: set[str]) -> bool:
    return key in followed and _call(settings.get(key, ""), "fixed")[0] == "fixed"


def _fixed(settings: Mapping[str, str], key: str, count: int, followed: set[str]) -> str:
    """The values in braces, if the prior fixes so many numbers."""
    kind, arguments = _call(settings.get(key, ""), "fixed")
    if kind != "fixed" or len(_numbers(arguments) or ()) != count:
        return ""
    followed.add(key)
    return f"{{{arguments}}}"


def _nucleotide_matrix(settings: Mapping[str, str], followed: set[str]) -> tuple[str, list[str]]:
    if (nst := settings.get("nst", "1")) not in _MATRICES:
        followed.remove("nst")
    unequal, equal, rates = _MATRICES.get(nst, _MATRICES["6"])
    values = rates and _fixed(settings, f"{rates}pr", 1 if rates == "tratio" else 6, followed)
    frequencies = _frequencies(settings, 4, followed)
    if frequencies == "+FQ":
        return equal + values, [rates]
    return unequal + values + frequencies.removesuffix("+FO"), [rates, "statefreq"]


def _protein_matrix(settings: Mapping[str, str], followed: set[str]) -> tuple[str, list[str]]:
    kind, matrix = _call(settings.get("aamodelpr", "fixed(poisson)"), "fixed")
    if kind != "fixed":
        followed.remove("aamodelpr")
        matrix = "lg"
    matrix = in_full(matrix, _PROTEIN_MATRICES)
    name = _PROTEIN_MATRICES.get(matrix, matrix)
    if matrix not in ("equalin", "gtr"):
        followed.add("statefreqpr")  # An empirical matrix keeps its own frequencies.
        return name, []
    frequencies = _frequencies(settings, 20, followed).removesuffix("+FQ")
    return name + frequencies, ["revmat" * (matrix == "gtr"), "statefreq"]


def _mk(settings: Mapping[str, str], followed: set[str]) -> tuple[str, list[str]]:
    coding = in_full(settings.get("coding", "variable"), ["all", "variable"])
    if coding not in ("all", "variable"):
        followed.remove("coding")
    return "Mk+NOASC" if coding == "all" else "Mk+ASC", []


def _frequencies(settings: Mapping[str, str], states: int, followed: set[str]) -> str:
    """As a term of a model's name."""
    terms = {"equal": "+FQ", "empirical": "+F"}
    kind, argument = _call(settings.get("statefreqpr", ""), "fixed")
    if kind == "fixed" and (term := terms.get(in_full(argument, terms))):
        followed.add("statefreqpr")
        return term
    return "+F" + (_fixed(settings, "statefreqpr", states, followed) or "O")


def branch_prior(settings: Mapping[str, str]) -> str | None:
    """None if we lack the prior."""
    tree, _, value = settings.get("brlenspr", "unconstrained:gammadir(1,0.1,1,1)").partition(":")
    if in_full(tree, ["unconstrained"]) != "unconstrained":
        return None
    kind, arguments = _call(value, "exponential", "uniform", "gammadir")
    match kind, _numbers(arguments):
        case "exponential", [rate] if rate > 0:
            text = f"exponential:{1 / rate}"
        case "uniform", [low, high] if low <= 1e-6:
            text = f"uniform:{high}"
        case "gammadir", [1, rate, 1, 1] if rate > 0:
            text = f"{GAMMA_DIRICHLET}:{1 / rate}"
        case _:
            return None
    try:
        return prior_name(parse_branch_prior(text))
    except InputError:
        return None


def has_own_rate(settings: Mapping[str, str]) -> bool:
    return _call(settings.get("ratepr", "fixed"), "fixed")[0] != "fixed"


def other_unfollowed(settings: Mapping[str, str]) -> list[str]:
    """The settings that we lack, other than of the substitution model and the branch lengths."""
    return [
        _written(key, value)
        for key, value in settings.items()
        if not (sets_model({key: value}) or key == "brlenspr" or _is_default(key, value))
        and not (key == "ratepr" and set(_numbers(_call(value)[1]) or ()) <= {1})
    ]


def _is_default(key: str, value: str) -> bool:
    if key not in _DEFAULTS:
        return False
    kind, numbers = _DEFAULTS[key]
    found, arguments = _call(value, kind)
    given = _numbers(arguments)
    return found == kind and given is not None and tuple(dict.fromkeys(given)) == numbers


def _call(value: str, *kinds: str) -> tuple[str, str]:
    """A value such as exp(10) as its kind, in full if it is among `kinds`, and its arguments."""
    found = _CALL.fullmatch(value)
    return (in_full(found[1], kinds), found[2] or "") if found and found[1] else (value, "")


def _numbers(arguments: str) -> list[float] | None:
    try:
        return [float(number) for number in arguments.split(",") if number]
    except ValueError:
        return None


def _written(key: str, value: str) -> str:
    return f"{'prset ' if key in PRSET else 'lset ' if key in LSET else ''}{key}={value}"
