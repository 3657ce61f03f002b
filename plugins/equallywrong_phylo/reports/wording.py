"""Phrases that the reports on trees share."""

from collections.abc import Sequence

from equallywrong_phylo.branch_priors import GAMMA_DIRICHLET

ATTRACTION = "joins long branches, which attract each other whether or not they are related"


def clade_text(taxa: Sequence[str]) -> str:
    return ", ".join(taxa) if len(taxa) <= 6 else f"{', '.join(taxa[:4])} and {len(taxa) - 4} more"


def prior_text(branch_prior: str) -> str:
    remark = " (MrBayes's default)" * (branch_prior == GAMMA_DIRICHLET)
    return f"Prior on branch lengths: {branch_prior}{remark}."
