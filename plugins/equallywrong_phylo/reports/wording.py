"""Phrases that the reports on trees share."""

import re
from collections.abc import Sequence

from equallywrong_phylo.branch_priors import GAMMA_DIRICHLET

ATTRACTION = "joins long branches, which attract each other whether or not they are related"
_NEWICK_TOKEN = re.compile(r"'[^']*'|:(?P<length>[\d.e+-]+)|,")
_CLOSINGS = re.compile(r"(?:\)[\d.]*:[\d.e+-]+){3}(?=\))")
"""As many ends of clades in a row as fit on a narrow line after a long name."""


def clade_text(taxa: Sequence[str], between: str = ", ") -> str:
    if len(taxa) <= 6:
        return between.join(taxa)
    return f"{between.join(taxa[:4])} and {len(taxa) - 4} more"


def newick_text(newick: str) -> str:
    """Still Newick, but with lengths to three digits and with blanks at which a line may break."""

    def shortened(token: re.Match[str]) -> str:
        if token["length"]:
            return f":{float(token['length']):.3g}"
        return ", " if token[0] == "," else token[0]

    return _CLOSINGS.sub(r"\g<0> ", _NEWICK_TOKEN.sub(shortened, newick))


def prior_text(branch_prior: str) -> str:
    remark = " (MrBayes's default)" * (branch_prior == GAMMA_DIRICHLET)
    return f"Prior on branch lengths: {branch_prior}{remark}."
