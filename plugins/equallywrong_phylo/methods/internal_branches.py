"""What methods need to know of a tree model: which parameters are its internal branches."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol, cast, runtime_checkable

import numpy as np
from attrs import evolve

from equallywrong import Discrete, InputError, Model, Parameter, Prior
from equallywrong.extending import Starts


@runtime_checkable
class HasSplits(Model, Protocol):
    @property
    def splits(self) -> Mapping[int, Hashable]:
        """For each parameter that is an internal branch's length, the split that it makes."""


def contested(trees: Sequence[HasSplits]) -> list[list[int]]:
    """For each tree, the parameters of the branches that some other tree lacks."""
    shared = set.intersection(*(set(tree.splits.values()) for tree in trees))
    return [[j for j, split in tree.splits.items() if split not in shared] for tree in trees]


def with_prior(tree: HasSplits, branches: Sequence[int], prior: Prior | Discrete) -> HasSplits:
    parameters = tuple(
        Parameter(parameter.name, prior) if j in branches else parameter
        for j, parameter in enumerate(tree.parameters)
    )
    return cast(HasSplits, evolve(cast(Any, tree), parameters=parameters))


def as_trees(models: Sequence[Model], method: str) -> list[HasSplits]:
    trees = [model for model in models if isinstance(model, HasSplits)]
    if len(trees) < len(models):
        raise InputError(f"The method {method!r} needs models that are trees.")
    return trees


def strict_consensus(
    trees: Sequence[HasSplits], starts: Sequence[Starts] | None
) -> tuple[HasSplits, Starts]:
    """The trees' strict consensus, and where to start fitting it."""
    collapsed = contested(trees)[0]
    known = starts[0][0] if starts and starts[0] else None
    consensus_starts = None if known is None else [np.delete(known, collapsed, axis=0)]
    return with_prior(trees[0], collapsed, Discrete([0])), consensus_starts
