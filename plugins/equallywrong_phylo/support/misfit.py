"""Where a model that fits badly goes wrong, and what might do better."""

import numpy as np

from equallywrong.extending import Adequacy
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.simulation import COMPOSITION, composition_by_taxon

_MOST_NAMED = 3
_STANDS_OUT = 2
"""A taxon is named if its χ² is at least so many times the median."""


def advice(data: SiteData, fit: Adequacy | None) -> str:
    """Sentences for the report; none if the fit is adequate."""
    failed = {*fit.failed} if fit else set()
    part, sentences = data.sites.parts[0], []
    if COMPOSITION in failed:
        masks = data.batch.points[:, : len(data.taxa)]
        squares = composition_by_taxon(masks, data.batch.weights[0], part.size)
        worst = np.argsort(-squares, kind="stable")[:_MOST_NAMED]
        named = [
            j for j in worst if j == worst[0] or squares[j] >= _STANDS_OUT * np.median(squares)
        ]
        sentences.append(
            f"Composition fits worst in {', '.join(data.taxa[j] for j in named)}. No model here "
            "lets it vary between taxa: try leaving them out, with --taxa."
        )
    if failed - {COMPOSITION}:
        richer = "a profile mixture, such as LG+C20+G4" if part.alphabet == "protein" else "+R4"
        sentences.append(f"For the variation between sites, try {richer}, or --partitions.")
    return " ".join(sentences)
