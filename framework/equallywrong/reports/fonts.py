"""The installed fonts that can draw a character which Matplotlib's default lacks."""

from contextlib import suppress
from functools import cache

_NORMAL_WEIGHT = 400


def family_for(character: str) -> str | None:
    """Matplotlib's default if it will do, and None if no font has the character."""
    from matplotlib import rcParams

    for family in (*rcParams["font.family"], *_installed()):
        if _has(family, character):
            return str(family)
    return None


@cache
def _has(family: str, character: str) -> bool:
    from matplotlib import font_manager

    with suppress(OSError, RuntimeError):  # A font that was removed, or is damaged.
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    return False


@cache
def _installed() -> list[str]:
    from matplotlib import font_manager

    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        # The Last Resort font has a box for every character.
        if (font.style, font.weight) == ("normal", _NORMAL_WEIGHT)
        and "lastresort" not in font.name.lower().replace(" ", "")
    }
    return sorted(names, key=lambda name: ("Sans" not in name, name))
