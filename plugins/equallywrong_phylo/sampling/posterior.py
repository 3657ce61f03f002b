"""Run the chains until every clade's posterior is precise enough."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong.extending import Design
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, joined, splits_of

from .chains import Proposals, States, together
from .clades import clades_in
from .ensemble import CHAINS, Ensemble
from .estimates import Round, split_posteriors
from .keyed import Keyed
from .resamples import explore_resamples
from .target import Target
from .threads import Map

_WARM_UP_SWEEPS = 3
_DRIFT = 0.5, 3
"""The chains are still drifting if their mean log-likelihood has risen by so much, and by so many
standard errors besides."""
_BURN_IN = 0.15
"""The share of the sweeps that is discarded, besides the warm-up."""
_GROWTH = 1.3
"""Of each round over the last. Early rounds are short, so that the proposals improve quickly."""
_ROUND_COSTS, _ROUND_SWEEPS = (3e7, 1e10), (4, 1000)
"""The first and the longest round of all chains, in units of `Target.edge_cost`, within these
numbers of sweeps. Learning takes time, and Ctrl-C waits for one chain's part of a round."""
_LEAST_COST, _LEAST_SWEEPS = 1e9, (40, 2000)
"""A run lasts so long whatever its errors, to give the heated chains time to find other peaks."""
_SPARE_COST, _SPARE_SWEEPS = 1e10, (0, 6000)
"""Up to this, a run goes on to half of the errors that were asked for: about ten seconds.
An error that is itself estimated, and that ended the run by being small, needs that margin."""
_PILOT_SWEEPS = 100
"""Enough to learn the proposals of a small tree."""
_MOST_COST, _MOST_SWEEPS = 3e12, (1000, 50_000)
"""It is given up after so much, at a precision of 0.01: about an hour, or far longer than any
alignment has needed on which the chains mix at all."""
_HEATED_COST, _HEATED_SWEEPS, _HEATED_SHARE = 2e9, (2, 20), 0.2
"""In a round, heated chains run as long as the others up to this, and then that share."""
_UNIFORM_COST, _UNIFORM_SWEEPS = 1e10, (8, 30)
"""Until then, the errors are too rough to tell where the work is needed."""
_MOST_KEPT = 3000
"""Samples. Beyond it, every second one is dropped."""
_RAREST_NAMED = 0.004
"""A rarer split is not traced back from its key to its taxa."""


@frozen(eq=False)
class TreeSample:
    """A sample of the posterior, after burn-in."""

    target: Target
    estimates: Keyed
    """Each split's posterior and its standard error."""
    splits: dict[int, int]
    """The key of each internal split that is not very rare."""
    chains: Sequence[States]
    explored: LinkedTree
    """Trees from heated chains and from resamples of the data."""
    proposals: Proposals
    sweeps: int
    """Of all chains, after burn-in."""
    interrupted: bool

    @property
    def worst_error(self) -> float:
        return float(self.estimates.rows[:, 1].max())


def _sweeps_for(ensemble: Ensemble, cost: float, limits: tuple[int, int]) -> float:
    return float(np.clip(cost / ensemble.fitted_per_sweep / ensemble.target.edge_cost, *limits))


def _sweeps_needed(ensemble: Ensemble, for_precision: float, precision: float) -> float:
    least = _sweeps_for(ensemble, _LEAST_COST, _LEAST_SWEEPS)
    spare = min(4 * for_precision, _sweeps_for(ensemble, _SPARE_COST, _SPARE_SWEEPS))
    most = _sweeps_for(ensemble, _MOST_COST, _MOST_SWEEPS) * max(1, (0.01 / precision) ** 2)
    return min(max(least, spare, for_precision), most)


def _drifting(kept: Sequence[Sequence[States]]) -> bool:
    """From the samples of each round and chain."""
    values = np.hstack([[chain.log_likelihoods for chain in one] for one in kept])
    early, late = np.array_split(values, 2, axis=1)
    rise = late.mean(axis=1) - early.mean(axis=1) if late.size else np.zeros(CHAINS)
    return bool(rise.mean() > _DRIFT[0] + _DRIFT[1] * rise.std(ddof=1) / CHAINS**0.5)


def _after_burn_in(rounds: Sequence[Round]) -> int:
    ends = np.cumsum([one.sweeps for one in rounds])
    return int(np.searchsorted(ends, _BURN_IN * ends[-1], "right"))


def _warmed_up(target: Target, rng: np.random.Generator, map: Map) -> Ensemble:
    ensemble = Ensemble.started(target, rng, map)
    # Parameters and lengths can trade off along a ridge, which chains would be slow to follow.
    for with_lengths in len(target.data.sites.start) > 0, False:
        ensemble.run(_WARM_UP_SWEEPS)
        ensemble.fit_parameters(with_lengths=with_lengths)
        ensemble.proposals = evolve(ensemble.proposals, draws_per_sweep=0.5 * (not with_lengths))
    return ensemble


def _name_splits(masks: dict[int, int], wanted: Array, trees: LinkedTree) -> None:
    """Add to `masks` those of the `wanted` keys that the trees have."""
    keys, wanted = clades_in(trees), np.array([k for k in wanted.tolist() if k not in masks], int)
    distinct, first = np.unique(keys, return_index=True)
    for row in np.unique(first[np.isin(distinct, wanted)] // keys.shape[1]):
        masks.update(zip(keys[row].tolist(), splits_of(trees.take(row)), strict=True))


def sample_trees(
    target: Target,
    design: Design | None,
    precision: float,
    rng: np.random.Generator,
    map: Map,
    progress: Callable[[float], None],
    *,
    thorough: bool = True,
) -> TreeSample:
    """After Ctrl-C, the result is what the finished rounds give.

    Unless it is `thorough`, a run spends no time to spare on finding other peaks.
    """
    ensemble = _warmed_up(target, rng, map)
    explored = [explore_resamples(ensemble, design)]
    sweeps = _sweeps_for(ensemble, _ROUND_COSTS[0], _ROUND_SWEEPS)
    rounds: list[Round] = []
    kept: list[list[States]] = []
    masks: dict[int, int] = {}
    estimates, stride, interrupted, done = None, 1, False, 0
    try:
        while True:
            heated = min(sweeps, _sweeps_for(ensemble, _HEATED_COST, _HEATED_SWEEPS))
            heated = max(_HEATED_SHARE * sweeps, heated)
            rounds.append(ensemble.run(int(sweeps), int(heated)))
            kept.append([_thinned(chain, stride) for chain in ensemble.chains])
            if CHAINS * sum(len(one[0]) for one in kept) > _MOST_KEPT and len(kept[-1][0]) > 1:
                kept, stride = [[_thinned(chain, 2) for chain in one] for one in kept], 2 * stride
            explored.append(joined([chain.trees.take(np.array([-1])) for chain in ensemble.heated]))
            estimates = split_posteriors(rounds[_after_burn_in(rounds) :])
            common = estimates.keys[estimates.rows[:, 0] >= _RAREST_NAMED]
            _name_splits(masks, common, together([*ensemble.chains, *ensemble.heated]).trees)
            done, worst = done + rounds[-1].sweeps, estimates.rows[:, 1].max()
            drifting = _drifting(kept[_after_burn_in(rounds) :])
            growth = max((worst / precision) ** 2, 2 * drifting)
            needed = _sweeps_needed(ensemble, done * growth, precision)
            needed = needed if thorough else min(needed, max(done * growth, _PILOT_SWEEPS))
            progress(min(done / needed, 1))
            if done >= needed:
                break
            uniform = drifting or done < _sweeps_for(ensemble, _UNIFORM_COST, _UNIFORM_SWEEPS)
            ensemble.errors = None if uniform else Keyed(estimates.keys, estimates.rows[:, 1:])
            longest = _sweeps_for(ensemble, _ROUND_COSTS[1], _ROUND_SWEEPS)
            sweeps = min(_GROWTH * sweeps, longest, max(needed - done, done / 8, _ROUND_SWEEPS[0]))
    except KeyboardInterrupt:
        if estimates is None:
            raise
        interrupted = True
    first, taxa = min(_after_burn_in(rounds), len(kept) - 1), target.taxa
    chains = [together(chain) for chain in zip(*kept[first:], strict=True)]
    known = (key for key in estimates.keys.tolist() if key in masks)
    splits = {masks[key]: key for key in known if 1 < masks[key].bit_count() < taxa - 1}
    counted = CHAINS * sum(one.sweeps for one in rounds[first:])
    return TreeSample(
        target,
        estimates,
        splits,
        chains,
        joined(explored),
        ensemble.proposals,
        counted,
        interrupted,
    )


def _thinned(states: States, stride: int) -> States:
    return states.take(np.arange(len(states) - 1, -1, -stride)[::-1])
