"""Run each check over settings that Hypothesis draws, and shrink any that fail."""

from collections.abc import Callable, Mapping
from typing import Literal

from attrs import frozen

from equallywrong.core.comparison import Comparison, Theory, as_comparison, attributing_errors
from equallywrong.core.display import Displayable
from equallywrong.core.errors import InputError
from equallywrong.core.problem import Problem, Setting, Value, show
from equallywrong.core.protocols import Experiment, HasDerivatives, HasGradient, HasMarginal
from equallywrong.core.threads import single_threaded
from equallywrong.registry.by_name import problem_named
from equallywrong.testing import agreement, normalisation
from equallywrong.testing.case import Case, Inconclusive, Violation

_SHRINKS = 25
"""How many more cases a failure may try on its way to the smallest."""


@frozen
class _Check:
    name: str
    function: Callable[[Case], None]
    examples: int
    applies: Callable[[Comparison], bool] = lambda _: True


def _offers(*capability: type) -> Callable[[Comparison], bool]:
    return lambda c: any(isinstance(model, capability) and model.parameters for model in c.models)


def _fixed(comparison: Comparison) -> bool:
    return comparison.fixed_truth


_CHECKS = (
    _Check("priors-normalised", normalisation.priors_normalised, 10),
    _Check("densities-normalised", normalisation.densities_normalised, 10),
    _Check("sampler-matches", normalisation.sampler_matches, 10, _fixed),
    _Check(
        "derivatives-match", agreement.derivatives_match, 10, _offers(HasDerivatives, HasGradient)
    ),
    _Check("closed-form-matches", agreement.closed_form_matches, 6, _offers(HasMarginal)),
    _Check("seed-repeats", agreement.seed_repeats, 4),
    _Check("best-fit-is-minimum", agreement.best_fit_is_minimum, 10),
    _Check(
        "stated-theory-holds", agreement.stated_theory_holds, 25, lambda c: c.theory != Theory()
    ),
    _Check("forecast-matches-simulation", agreement.forecast_matches, 4, _fixed),
)


@frozen
class Outcome:
    """The result of one check.

    Attributes
    ----------
    check : str
        Its name.
    status : {"passed", "failed", "skipped"}
        A check is skipped if it had nothing to compare.
    examples : int
        The number of settings that were tried.
    detail : str
        For a failure: the simplest failing settings, what went wrong, and what to look at.
    """

    check: str
    status: Literal["passed", "failed", "skipped"]
    examples: int
    detail: str = ""


@frozen
class Verification(Displayable):
    """The result of `verify`; `passed` is true if no check failed.

    Attributes
    ----------
    problem : str
        The problem's name.
    outcomes : tuple of Outcome
        One for each check.
    """

    reporter = "equallywrong.reports.problems:describe_verifications"

    problem: str
    outcomes: tuple[Outcome, ...]

    @property
    def passed(self) -> bool:
        return all(outcome.status != "failed" for outcome in self.outcomes)


def choices(setting: Setting) -> list[Value]:
    """The values that are drawn: the default, and then the others by their distance from it."""
    words = setting.typical or setting.allowed
    if isinstance(setting.default, str):
        return list(dict.fromkeys([setting.default, *(words if isinstance(words, tuple) else ())]))
    centre = float(setting.default or 0)
    low, high, *_ = setting.interval()
    if setting.typical is not None:
        low, high = map(float, setting.typical)
    else:  # Within a factor of three of the default, and clear of the ends.
        reach = abs(centre) if 0 < abs(centre) < float("inf") else 1
        centre = min(max(centre, -1e6), 1e6) if reach != 1 or abs(centre) <= 1 else 1
        low, high = max(low, centre - 2 * reach), min(high, centre + 2 * reach)
        low, high = low + (high - low) / 10, high - (high - low) / 10
    grid = [float(f"{low + (high - low) * k / 20:.3g}") for k in range(21)]
    values = [round(value) for value in grid] if isinstance(setting.default, int) else grid
    return list(dict.fromkeys([setting.default, *sorted(values, key=lambda v: abs(v - centre))]))


@frozen(eq=False)
class BoundCheck:
    """One check of one problem. Calling it raises `AssertionError` if it fails."""

    problem: Problem
    fixed: Mapping[str, Value]
    seed: int
    check: _Check
    cases: dict[tuple[Value, ...], Case | None]

    def __str__(self) -> str:
        return f"{self.problem.name}:{self.check.name}"

    def __call__(self) -> None:
        if (outcome := self.outcome()).status == "failed":
            raise Violation(outcome.detail)

    def _fault(self, values: dict[str, Value], drawn: bool) -> str | None:
        """What fails at these settings: "" if nothing does, and None if they are not a case."""
        key = tuple(values.values())
        try:
            if key not in self.cases:
                try:
                    self.cases[key] = Case(self.problem.build(**values), self.seed)
                except InputError as error:
                    # A recipe may refuse some combinations on purpose, but may not crash.
                    if not (drawn and isinstance(error.__cause__ or error, InputError)):
                        raise
                    self.cases[key] = None
            if (case := self.cases[key]) is None or not self.check.applies(case.comparison):
                return None
            with attributing_errors(case.comparison):
                self.check.function(case)
        except Inconclusive:
            return None
        except Exception as error:
            known = isinstance(error, Violation | InputError)
            return str(error) if known else f"It raised {error!r}."
        return ""

    def outcome(self) -> Outcome:
        import hypothesis
        from hypothesis import strategies

        options = {
            s.name: [self.fixed[s.name]] if s.name in self.fixed else choices(s)
            for s in self.problem.settings
        }
        defaults = {name: values[0] for name, values in options.items()}
        seen: dict[tuple[Value, ...], str | None] = {}
        smallest: list[dict[str, Value]] = []

        def holds(values: dict[str, Value]) -> None:
            key = tuple(values.values())
            if key not in seen and len(seen) < 3 * self.check.examples + _SHRINKS:
                seen[key] = self._fault(values, drawn=values != defaults)
            if seen.get(key):
                smallest[:] = [values]
                raise Violation

        @hypothesis.seed(self.seed)
        @hypothesis.settings(
            max_examples=self.check.examples,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
            report_multiple_bugs=False,
        )
        @hypothesis.given(strategies.tuples(*map(strategies.sampled_from, options.values())))
        def search(values: tuple[Value, ...]) -> None:
            holds(dict(zip(options, values, strict=True)))

        try:
            with single_threaded():
                holds(defaults)
                search()
        except Violation:
            (values,) = smallest
            changed = [
                f"{k}={show(v)}" for k, v in values.items() if v != defaults[k] or k in self.fixed
            ]
            where = f"With {' '.join(changed) or 'the default parameters'}"
            return Outcome(
                self.check.name, "failed", len(seen), f"{where}: {seen[tuple(values.values())]}"
            )
        count = sum(fault is not None for fault in seen.values())
        return Outcome(self.check.name, "passed" if count else "skipped", count)


def _bound(
    subject: str | Problem | Experiment, settings: Mapping[str, Value] | None, seed: int
) -> list[BoundCheck]:
    if isinstance(subject, str | Problem):
        problem = problem_named(subject)
    else:
        comparison = as_comparison(subject)
        problem = Problem(comparison.name, "", lambda: comparison)
    resolved = problem.resolve(settings or {})
    fixed = {s.name: resolved[s.name] for s in map(problem.setting, settings or {})}
    cases: dict[tuple[Value, ...], Case | None] = {}
    return [BoundCheck(problem, fixed, seed, check, cases) for check in _CHECKS]


def checks(
    problem: str | Problem | Experiment,
    *,
    settings: Mapping[str, Value] | None = None,
    seed: int = 0,
) -> list[BoundCheck]:
    """List the checks that apply to a problem, as cases for a plugin's own tests.

    Use them as `@pytest.mark.parametrize("check", checks(PROBLEM), ids=str)`, and call `check()`.

    Parameters
    ----------
    problem : str, Problem or Experiment
        What to check.
    settings : mapping, optional
        Settings to hold fixed. Hypothesis draws the others.
    seed : int
        Seeds the settings and the data.

    Returns
    -------
    list of callable
        Each raises `AssertionError` if it fails.

    Examples
    --------
    >>> from equallywrong.testing import checks
    >>> check = checks("fair-coin")[0]
    >>> print(check)
    fair-coin:priors-normalised
    >>> check()
    """
    bound = _bound(problem, settings, seed)
    comparison = bound[0].problem.build(**bound[0].fixed)
    return [each for each in bound if each.check.applies(comparison)]


def verify(
    problem: str | Problem | Experiment,
    *,
    settings: Mapping[str, Value] | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Verification:
    """Check a problem's densities, priors, sampler and claims against each other.

    Parameters
    ----------
    problem : str, Problem or Experiment
        What to check.
    settings : mapping, optional
        Settings to hold fixed. Hypothesis draws the others.
    seed : int
        Seeds the settings and the data.
    progress : callable
        Called with the fraction done.

    Returns
    -------
    Verification
        The outcome of every check.

    Examples
    --------
    >>> import equallywrong as ew
    >>> ew.verify("fair-coin", settings={"truth": 0.5, "p1": 0.4, "p2": 0.6}).passed
    True
    """
    bound = _bound(problem, settings, seed)
    outcomes = []
    for each in bound:
        outcomes.append(each.outcome())
        progress(len(outcomes) / len(bound))
    return Verification(bound[0].problem.name, tuple(outcomes))
