"""How an audited branch is labelled and coloured, in a file or a picture."""

from collections.abc import Mapping
from typing import TypeAlias

Annotation: TypeAlias = Mapping[str, float | str]
Annotations: TypeAlias = Mapping[int, Annotation]
"""By split, values under keys such as number, posterior, calibrated, verdict and given."""

_COLOURS = {  # Okabe and Ito's palette
    "overconfident": "#d55e00",
    "unresolved": "#0072b2",
    "disfavoured": "#e69f00",
    "refuted": "#cc79a7",
    "model-dependent": "#009e73",
    "unfinished": "#56b4e9",
}


def support_label(annotation: Annotation) -> str:
    values = (annotation[key] for key in ("posterior", "calibrated") if key in annotation)
    return "/".join(value if isinstance(value, str) else f"{value:.3f}" for value in values)


def flag(annotation: Annotation) -> str | None:
    """Why a branch is flagged; None if it is stable under every model."""
    verdict = str(annotation.get("verdict", "stable"))
    if verdict != "refuted" and "model_dependent" in annotation:
        return "model-dependent"
    return None if verdict == "stable" else verdict


def flag_colour(annotation: Annotation) -> str | None:
    return None if (why := flag(annotation)) is None else _COLOURS.get(why, "#808080")
