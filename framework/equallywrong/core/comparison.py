"""The ready-made `Experiment`."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias

from attrs import field, frozen

from equallywrong.core.batch import MAX_SIZE
from equallywrong.core.errors import InputError, ModelError, unknown
from equallywrong.core.layout import layout_of
from equallywrong.core.priors import floats, require_proper
from equallywrong.core.protocols import Experiment, Model, TrueDistribution
from equallywrong.core.truths import as_truth

Behavior: TypeAlias = Literal["good", "bad", "ugly", "decided"]


@frozen
class Theory:
    """An author's claims about a problem. They are shown and tested, but no result uses them.

    Parameters
    ----------
    behavior : {"good", "bad", "ugly", "decided"}, optional
        The class that `classify` should find.
    winner : str, optional
        The model whose posterior probability tends to 1.
    formulas : mapping of str to callable
        Named approximations. Each takes n and returns statistics of the posterior by name.
    """

    behavior: Behavior | None = None
    winner: str | None = None
    formulas: Mapping[str, Callable[[int], Mapping[str, float]]] = field(factory=dict)


def sample_sizes(values: Iterable[float]) -> tuple[int, ...]:
    """Validate sample sizes, and drop repeats."""
    sizes = list(values)
    for n in sizes:
        if not (1 <= n <= MAX_SIZE and n == int(n)):
            raise InputError(f"n must be a whole number from 1 to {MAX_SIZE:.0e}, not {n:g}.")
    if not sizes:
        raise InputError("At least one value of n is needed.")
    return tuple(dict.fromkeys(int(n) for n in sizes))


def check_models(models: Sequence[Model], weights: Sequence[float]) -> None:
    """Refuse models that cannot be compared."""
    for model in models:
        if not isinstance(model, Model):
            raise InputError(f"{model!r} is not a Model: it needs name, parameters, log_density.")
        for name, prior in layout_of(model).typical_priors():
            require_proper(prior, name, model.name)
    if len(models) < 2:
        raise InputError(f"A comparison needs at least two models, not {len(models)}.")
    name, count = Counter(model.name for model in models).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} models are named {name!r}; each needs a name of its own.")
    if len(weights) != len(models) or not all(0 < weight < math.inf for weight in weights):
        raise InputError(f"Each of the {len(models)} models needs one positive prior weight.")


def _models(models: Iterable[Model]) -> tuple[Model, ...]:
    return tuple(models)


@frozen(eq=False)
class Comparison:
    """An `Experiment` assembled from a true distribution and candidate models.

    Parameters
    ----------
    truth : TrueDistribution or scipy.stats distribution
        The data-generating distribution.
    models : iterable of Model
        Two or more, with different names.
    weights : iterable of float
        The models' prior probabilities, up to a factor; equal by default.
    sizes : iterable of int
        The sample sizes to use when none is asked for.
    name : str
        The title of its reports.
    generating : str, optional
        The model that counts as correct even if it loses, such as the tree that generated the data.
    theory : Theory
        Claims for `verify` to test.
    methods : sequence of str
        The methods that a run uses when none is asked for.
    precision : float
        The standard error to which a run computes each posterior probability.
    fixed_truth : bool
        False if each data set comes from a different distribution, and the truth's `expectation` is
        only their average. Such an experiment can be run, but not classified or forecast.
    plugin : str, optional
        The plugin to name in error messages. `Problem.build` sets it.
    """

    truth: TrueDistribution = field(converter=as_truth)
    models: tuple[Model, ...] = field(converter=_models)
    weights: tuple[float, ...] = field(converter=floats, kw_only=True)
    sizes: tuple[int, ...] = field(default=(100, 1000), converter=sample_sizes, kw_only=True)
    name: str = field(default="experiment", kw_only=True)
    generating: str | None = field(default=None, kw_only=True)
    theory: Theory = field(factory=Theory, kw_only=True)
    methods: Sequence[str] = field(default=("posterior",), kw_only=True)
    precision: float = field(default=0.0015, kw_only=True)
    fixed_truth: bool = field(default=True, kw_only=True)
    plugin: str | None = field(default=None, kw_only=True)

    @weights.default
    def _equal(self) -> tuple[float, ...]:
        return (1.0,) * len(self.models)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.truth, TrueDistribution):
            raise InputError(
                f"{self.truth!r} is not a TrueDistribution: it needs draw and expectation."
            )
        check_models(self.models, self.weights)
        if self.generating is not None and self.generating not in self.names:
            raise unknown("generating model", self.generating, self.names)

    def require_fixed_truth(self, need: str) -> None:
        if not self.fixed_truth:
            raise InputError(
                f"In {self.name.split()[0]} each data set has a truth of its own, so it has no "
                f"{need}. It can be run."
            )

    def index_of(self, name: str) -> int:
        if name not in self.names:
            raise unknown("model", name, self.names)
        return self.names.index(name)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.models)


def as_comparison(experiment: Experiment) -> Comparison:
    """Validate any `Experiment`, and fill in defaults for its optional parts."""
    if isinstance(experiment, Comparison):
        return experiment
    if not isinstance(experiment, Experiment):
        raise InputError(
            f"{experiment!r} is not an Experiment: it needs name, truth, models, weights and sizes."
        )
    return Comparison(
        experiment.truth,
        experiment.models,
        weights=experiment.weights,
        sizes=experiment.sizes,
        name=experiment.name,
    )


@contextmanager
def attributing_errors(comparison: Comparison) -> Iterator[None]:
    """Add the names of the plugin and the problem to any `ModelError` raised inside."""
    try:
        yield
    except ModelError as error:
        if comparison.plugin is None:
            raise
        raise InputError(f"Plugin {comparison.plugin!r}, {comparison.name}: {error}") from error
