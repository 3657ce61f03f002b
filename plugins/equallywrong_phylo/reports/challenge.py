"""What a report says of the challenge."""

import math
from typing import Any

from equallywrong_phylo.support.challenge import Challenge, Challenged

from .clade_names import CladeNames


def challenge_note(challenged: Challenged | None, names: CladeNames) -> list[str]:
    """For a clade's row."""
    if challenged is None or challenged.survives:
        return []
    if challenged.preferred:
        return [f"the challenger prefers {names.joined(challenged.preferred)}"]
    return [f"{challenged.calibrated:.3f} under the challenger"]


def challenge_alarms(challenge: Challenge | None, names: CladeNames) -> list[str]:
    if challenge is None:
        return []
    if math.isnan(challenge.gain):
        return [
            f"WARNING: the richer model {challenge.model} does not fit in memory, so no clade was "
            "challenged. A stable clade may be an artefact of the model."
        ]
    if not (
        preferred := {one.preferred: one.lead for one in challenge.clades.values() if one.preferred}
    ):
        return []
    best = min(preferred, key=preferred.__getitem__)
    return [
        f"WARNING: {challenge.model} predicts these data better, and prefers another tree: one "
        f"with the clade {names.listed(best)}, by {-preferred[best]:.1f} in log-likelihood."
    ]


def challenge_lines(challenge: Challenge | None) -> list[str]:
    if challenge is None or math.isnan(challenge.gain):
        return []
    text = (
        f"The challenger {challenge.model} gains {challenge.gain:,.1f} in log-likelihood with "
        f"{challenge.extra_parameters} more parameters"
    )
    if not challenge.better:
        return [f"{text}. That is not clearly better, so it changes nothing."]
    if 0 in challenge.clades:
        support = challenge.clades[0].calibrated
        return [f"{text}. Under it, the winner has calibrated support {support:.3f}."]
    count, left = len(challenge.clades), sum(one.survives for one in challenge.clades.values())
    return [
        f"{text}. Of the {count} clades above 0.95, it gives {left} calibrated support above 0.95."
    ]


def challenge_data(challenge: Challenge | None) -> dict[str, Any]:
    keys = "model", "gain", "extra_parameters", "better", "tree"
    return {"challenge": challenge and {key: getattr(challenge, key) for key in keys}}
