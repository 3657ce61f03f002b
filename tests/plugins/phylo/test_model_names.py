"""Each program's names for substitution models."""

import re

import pytest

from equallywrong import InputError
from equallywrong_phylo.substitution.model_names import parse_model

SPELLINGS = {
    "K3Pu+F+I+R3": "K81u+F+I+R3",
    "gtr + g": "GTR+G4",
    "GTR+FO+G4m+B": "GTR+G4",
    "TN93ef+FC+IU{0.2}+G8m{0.5}": "TNe+F+I{0.2}+G8{0.5}",
    "HKY{2/5}+FE+ASC_LEWIS": "HKY{2.5}+FQ+ASC",
    "HKY{1/3/1/1/3/1}": "HKY{3}",
    "GTR{2/4/6/8/1e+1/2}+FU{1/2/3/4}": "GTR{1,2,3,4,5}+F{0.1,0.2,0.3,0.4}",
    "TIM2{5.5,8.5,25}+F": "TIM2{5.5,8.5,25}+F",
    "JC+R2{0.5/3}{0.8/0.2}": "JC+R2{0.8,0.5,0.2,3}",
    "TRN+I+G+X": "TN+I+G4",
    "K81UF": "K81u",
    "DNAX": "GTR+G4",
    "DNAF": "GTR+F+G4",
    "ASC_GTRGAMMA": "GTR+G4+ASC",
    "GTRGAMMAI": "GTR+I+G4",
    "LGF": "LG+F+G4",
    "PROTGAMMAIWAGX": "WAG+FO+I+G4",
    "Q.PFAM+FQ": "Q.pfam+FQ",
    "C20": "Poisson+C20+G4",
    "LG+F+C60": "LG+C60+F+G4",
    "LG+C10+R": "LG+C10+R4",
    "Mkv": "Mk+ASC",
}


@pytest.mark.parametrize(("text", "name"), SPELLINGS.items())
def test_spellings(text, name):
    assert parse_model(text, None).name == parse_model(name, None).name == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("UNREST+G4", "UNREST is not supported. The nearest is GTR."),
        ("RY3.4+G", "RY3.4 is not supported. The nearest is GTR."),
        ("GY+F3X4", "each codon position"),
        ("LG4X", "The nearest is LG+C20+G4."),
        ("TIM4", "TIM"),
        ("GTR+G4+R3", "same kind of term twice"),
        ("GTR+R11", "the term +R11"),
        ("GTR*H4", "the term *H4"),
        ("GTR+ASC_FELS{100}", "the term +ASC_FELS"),
        ("GTR+I+ASC", "no site is invariant"),
        ("GTR+C20", "of amino acids"),
        ("GTR{1,2}", "2 values in braces, and it takes 5"),
        ("HKY{1,2,3,4,5,6}", "makes equal"),
        ("HKY{x}", "numbers of 0 or more"),
        ("HKY{-1}", "numbers of 0 or more"),
        ("HKY{2", "do not match"),
        ("JC+I{1}", "below 1"),
        ("JC+R2{0,1,0,1}", "only zeros"),
        ("Mk+F", "equally frequent"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_model(text, None)
