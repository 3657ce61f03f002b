"""The errors that the package raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user gave something that cannot be used. The message names the cause."""


class ModelError(InputError):
    """A model, a prior or a truth broke its protocol."""


class ComputationError(RuntimeError):
    """Valid input led to a result that cannot be trusted."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        hint = f"Did you mean {by_folded[nearest[0]]!r}?"
    elif names:
        hint = f"Choose from {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
    else:
        hint = "There are none to choose from."
    return InputError(f"Unknown {kind} {name!r}. {hint}")
