"""Proposals for the substitution parameters, drawn in advance for a stretch of sweeps."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong_phylo.moves.parameters import Pool

from .substitution import PartFit, Student, log_prior, systems_of
from .target import Target

_STUCK = 0.04
"""Where some chain accepts a smaller share of its draws, local ones are mixed in."""
_LOCAL_SHARE = 0.7
"""Of such a partition's stretches."""
_LOCAL_STEP = 1.7
"""Over the root of the number of parameters, in standard deviations."""


@frozen(eq=False)
class PartProposal:
    fit: PartFit
    student: Student
    stuck: bool = False

    @classmethod
    def of(cls, fit: PartFit) -> "PartProposal":
        return cls(fit, fit.proposal)

    def adapted(self, samples: Array, acceptance: float) -> "PartProposal":
        return evolve(self, student=self.student.adapted(samples), stuck=acceptance < _STUCK)

    def draw(
        self, current: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array, bool]:
        """`current` and then the draws, the log-density to divide out, and whether they are local.

        Local draws surround a centre that is itself drawn around the current value. Given the
        centre, their density cancels against the chance of having drawn it (Tjelmeland 2004).
        """
        if not (self.stuck and len(current) and rng.random() < _LOCAL_SHARE):
            free = np.r_[current[None], self.student.draw(rng, count)]
            return free, self.student.log_density(free), False
        spread = (_LOCAL_STEP * rng.random()) ** 2 / len(current) * self.student.covariance
        steps = Student(0 * current, spread).draw(rng, count + 1)
        return np.r_[current[None], current + steps[0] + steps[1:]], np.zeros(count + 1), True


def draw_pool(
    target: Target,
    proposals: Sequence[PartProposal],
    current: Sequence[Array],
    count: int,
    rng: np.random.Generator,
) -> tuple[Pool, list[Array], Array]:
    """With each partition's draws (count + 1, m), and whether they are local."""
    parts = target.data.sites.parts
    drawn = [one.draw(z, count, rng) for one, z in zip(proposals, current, strict=True)]
    free = [z for z, _, _ in drawn]
    log_weights = [log_prior(part, z) - q for part, (z, q, _) in zip(parts, drawn, strict=True)]
    pool = Pool(
        systems_of(parts, free),
        np.stack(log_weights, axis=1),
        np.stack([one.fit.log_rates(z) for one, z in zip(proposals, free, strict=True)], axis=1),
        np.array([one.fit.precision[-1, -1] ** -0.5 for one in proposals]),
        target.shares,
        np.zeros(len(parts), np.int64),
        np.ones(len(parts)),
        np.zeros((2, len(parts))),
    )
    return pool, free, np.array([local for _, _, local in drawn])
