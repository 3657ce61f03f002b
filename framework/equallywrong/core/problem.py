"""Problems: named recipes for experiments, with typed and documented settings."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from attrs import evolve, field, frozen

from equallywrong.core.comparison import Comparison, as_comparison
from equallywrong.core.errors import InputError, unknown
from equallywrong.core.protocols import Experiment

Value: TypeAlias = float | int | str | None


@frozen
class Setting:
    """One parameter of a problem, which users give with `--set`.

    Parameters
    ----------
    name : str
        The keyword under which the problem's recipe receives it.
    default : float, int, str or None
        Its type is the setting's type. `None` stands for an optional number.
    doc : str
        One sentence, for `run-experiment list`.
    allowed : str or tuple of str, optional
        An interval, such as "(0, 1]" or "(0, inf]"; or the words to choose from.
    typical : tuple, optional
        The range or the words that `verify` draws from, if not all that are allowed.
    """

    name: str
    default: Value
    doc: str
    allowed: str | tuple[str, ...] | None = None
    typical: tuple[float, float] | tuple[str, ...] | None = field(default=None, kw_only=True)

    def interval(self) -> tuple[float, float, bool, bool]:
        """The ends of the allowed interval, and whether each belongs to it."""
        text = self.allowed.strip() if isinstance(self.allowed, str) else "(-inf, inf)"
        try:
            low, high = map(float, text[1:-1].split(","))
            return low, high, {"[": True, "(": False}[text[0]], {"]": True, ")": False}[text[-1]]
        except (ValueError, KeyError):
            raise InputError(f"Setting {self.name!r}: {text!r} is not like '(0, 1]'.") from None

    def parse(self, value: Value) -> Value:
        """Check a value, which may still be the text that the user typed."""
        if value is None and self.default is None:
            return None
        if isinstance(self.default, str):
            if not isinstance(self.allowed, tuple):
                return str(value)
            for word in self.allowed:
                if word.casefold() == str(value).casefold():
                    return word
            raise InputError(
                f"{self.name} must be one of {', '.join(self.allowed)}, not {value!r}."
            )
        try:
            number = float(str(value))
        except ValueError:
            raise InputError(f"{self.name} must be a number, not {value!r}.") from None
        low, high, with_low, with_high = self.interval()
        if not (
            low < number < high or (with_low and number == low) or (with_high and number == high)
        ):
            raise InputError(
                f"{self.name} must lie in {self.allowed or '(-inf, inf)'}, not {value}."
            )
        if not isinstance(self.default, int):
            return number + 0.0  # -0.0 and 0.0 are one condition
        if not (math.isfinite(number) and number == int(number)):
            raise InputError(f"{self.name} must be a whole number, not {value}.")
        return int(number)


def show(value: Value) -> str:
    """A setting's value as one would type it, without loss."""
    return "auto" if value is None else str(value).removesuffix(".0")


@frozen
class Problem:
    """A named family of experiments. `problem.build(**settings)` gives one of them.

    Parameters
    ----------
    name : str
        Its name in commands.
    summary : str
        One sentence, for `run-experiment list`.
    recipe : callable
        Takes every setting as a keyword, and returns an `Experiment`.
    settings : sequence of Setting
        Its parameters.
    citation : str
        The source of the problem.
    plugin : str, optional
        The plugin that offers it. The registry sets this.
    """

    name: str
    summary: str
    recipe: Callable[..., Experiment]
    settings: Sequence[Setting] = ()
    citation: str = ""
    plugin: str | None = field(default=None, kw_only=True)

    def setting(self, key: str) -> Setting:
        """Look a setting up by name. Hyphens may stand for underscores."""
        known = {setting.name: setting for setting in self.settings}
        if (name := key.replace("-", "_")) not in known:
            raise unknown(f"{self.name} parameter", key, known)
        return known[name]

    def resolve(self, given: Mapping[str, Value]) -> dict[str, Value]:
        """Every setting's checked value, with defaults for those not given."""
        values = {setting.name: setting.default for setting in self.settings}
        values |= {self.setting(key).name: value for key, value in given.items()}
        return {setting.name: setting.parse(values[setting.name]) for setting in self.settings}

    def build(self, /, **settings: Value) -> Comparison:
        """The experiment. Its name spells out every setting, and so identifies the condition."""
        values = self.resolve(settings)
        shown = (f"{key}={show(value)}" for key, value in values.items() if value is not None)
        name = " ".join([self.name, *shown])
        try:
            experiment = as_comparison(self.recipe(**values))
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else f"it raised {error!r}."
            source = f"Plugin {self.plugin!r}, " if self.plugin else ""
            raise InputError(f"{source}{name}: {cause}") from error
        return evolve(experiment, name=name, plugin=self.plugin)
