"""Users' text in a figure, in whichever installed fonts can draw it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress

from attrs import frozen

_NORMAL_WEIGHT = 400


@frozen
class Fonts:
    families: tuple[str, ...]
    missing: frozenset[str]
    """The characters that no installed font has."""

    def applied(self) -> AbstractContextManager[None]:
        """Text that is made within it keeps these fonts."""
        from matplotlib import rc_context

        return rc_context({"font.family": list(self.families)})

    def spelled(self, text: str) -> str:
        """With the code point of each character that would be drawn as a box."""
        return "".join(f"<U+{ord(c):04X}>" if c in self.missing else c for c in text)


def fonts_for(texts: Iterable[str]) -> Fonts:
    """Matplotlib's default, and then as many others as the `texts` need."""
    from matplotlib import font_manager, rcParams

    def lacking(characters: set[str], family: str) -> set[str]:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        font = font_manager.get_font(path)
        return {c for c in characters if not font.get_char_index(ord(c))}

    families = list(rcParams["font.family"])
    missing = lacking({c for text in texts for c in text if c.isprintable()}, families[0])
    installed = {
        font.name
        for font in font_manager.fontManager.ttflist
        # The Last Resort font has a box for every character.
        if (font.style, font.weight) == ("normal", _NORMAL_WEIGHT)
        and "lastresort" not in font.name.lower().replace(" ", "")
    }
    for family in sorted(installed, key=lambda name: ("Sans" not in name, name)):
        with suppress(OSError, RuntimeError):  # A font that was removed, or is damaged.
            if missing and (left := lacking(missing, family)) != missing:
                families.append(family)
                missing = left
    return Fonts(tuple(families), frozenset(missing))
