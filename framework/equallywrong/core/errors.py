"""The errors that the package raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Raised for input that cannot be used. The message names the cause; a command exits with 2."""


class ModelError(InputError):
    """A model, a prior or a truth broke its protocol."""


class ComputationError(RuntimeError):
    """Raised when valid input leads to a result that cannot be trusted. A command exits with 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Make the error for a name that does not exist, suggesting the nearest one that does.

    Parameters
    ----------
    kind : str
        What the name should have named, such as "model".
    name : str
        The name that was given.
    known : iterable of str
        The valid names.

    Returns
    -------
    InputError
        For the caller to raise.

    Examples
    --------
    >>> from equallywrong.extending import unknown
    >>> print(unknown("model", "gama", ["gamma", "weibull"]))
    Unknown model 'gama'. Did you mean 'gamma'?
    """
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        hint = f"Did you mean {by_folded[nearest[0]]!r}?"
    elif names:
        hint = f"Choose from {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
    else:
        hint = "There are none to choose from."
    return InputError(f"Unknown {kind} {name!r}. {hint}")
