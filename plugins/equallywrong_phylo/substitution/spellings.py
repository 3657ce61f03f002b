"""Other programs' names for substitution models, in IQ-TREE's spelling."""

import re

from .matrices import MATRICES, PROFILE_COUNTS

_SYNONYMS = {
    "JC": "JC69",
    "K80": "K2P",
    "HKY": "HKY85",
    "TN": "TN93 TrN",
    "TNe": "TNef TN93e TN93ef TrNe TrNef",
    "K81": "K3P TPM1",
    "K81u": "K3Pu K3Puf K81uf TPM1u TPM1uf",
    "TPM2u": "TPM2uf",
    "TPM3u": "TPM3uf",
    "TIM": "TIM1 TIM1uf",
    "TIMe": "TIMef TIM1e TIM1ef",
    "TIM2": "TIM2uf",
    "TIM2e": "TIM2ef",
    "TIM3": "TIM3uf",
    "TIM3e": "TIM3ef",
    "TVMe": "TVMef",
    "GTR": "REV",
    "JTT": "Jones",
    "JTTDCMut": "JTT-DCMut",
    "Blosum62": "Blosum",
    "mtREV": "mtREV24",
    "Mk": "JC2 BIN MULTI MORPH",
}
_NAMES = {name.upper(): name for names in MATRICES.values() for name in names} | {
    other.upper(): name for name, others in _SYNONYMS.items() for other in others.split()
}
_ABBREVIATIONS = {f"C{count}": ["Poisson", f"C{count}"] for count in PROFILE_COUNTS} | {
    "MKV": ["Mk", "ASC"]
}
_RAXML = re.compile(
    r"(?P<asc>ASC_)?(?:(?P<dna>DNA|GTR(?=GAMMA|CAT))|PROT)?(?:GAMMA|CAT)?(?P<i>I)?"
    r"(?(dna)|(?P<matrix>.+?))(?P<frequencies>[FX])?"
)
"""RAxML 8, in a partition file or after -m: DNAX, LGF, GTRGAMMAI, PROTGAMMAWAGF."""
_NEAREST = {
    r"UNREST|STRSYM|(RY|WS|MK)?\d+\.\d+[A-Z]?": "GTR",
    r"(GY|MG|ECM|KOSI07|SCHN05|CODON).*": "GTR+G4, with a partition for each codon position",
    r"LG4[MX]|EX(2|3|_EHO)|EHO|UL[23]|CF4|CAT.*|UDM.*": "LG+C20+G4",
    r"(PROT)?GTR(20)?|NONREV|NQ\..*|(PROT(GAMMA|CAT))?AUTO": "LG",
    r"ORDERED|GTR2|MULTI\d+_(MK|GTR)": "Mk",
}
"""Families that we lack: non-reversible, Lie Markov and codon models, other mixtures, and so on."""


def expanded(word: str) -> tuple[list[str], bool] | None:
    """The matrix and the terms that a model's first word stands for; None if it is unknown.

    Also whether it has gamma rates unless a later term gives others, as RAxML 8's names have.
    """
    if word in _NAMES:
        return [_NAMES[word]], False
    if word in _ABBREVIATIONS:
        return _ABBREVIATIONS[word], False
    found = _RAXML.fullmatch(word)
    if not found or not (matrix := "GTR" if found["dna"] else _NAMES.get(found["matrix"])):
        return None
    if not found["dna"] and matrix not in MATRICES["protein"]:
        return None
    return [matrix, *filter(None, [found["frequencies"], found["i"], found["asc"] and "ASC"])], True


def nearest(word: str) -> str | None:
    """The model to use in place of one that other programs have and we lack."""
    return next((ours for theirs, ours in _NEAREST.items() if re.fullmatch(theirs, word)), None)
