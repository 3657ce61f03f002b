"""What became of confident clades under a richer model."""

from collections.abc import Mapping

from attrs import field, frozen

CONFIDENT = 0.95
"""Clades with a higher posterior are challenged, and survive with as much calibrated support."""


@frozen
class Challenged:
    """One clade, or one candidate tree, under the challenger."""

    calibrated: float
    preferred: tuple[str, ...] = ()
    """The clade that contradicts it in the challenger's best rival, if that fits better."""
    lead: float = 0.0
    """In log-likelihood, over that best rival."""

    @property
    def survives(self) -> bool:
        return self.calibrated > CONFIDENT


@frozen(eq=False)
class Challenge:
    """A richer model, fitted on the best tree under the user's."""

    model: str
    gain: float
    """In log-likelihood. It is NaN if the model did not fit in memory."""
    extra_parameters: int
    better: bool
    """Whether it predicts clearly better. Only then are clades weighed again."""
    tree: str | None = None
    """The best tree that was tried under it, in Newick, if that is another."""
    clades: Mapping[int, Challenged] = field(factory=dict)
    """By split."""
