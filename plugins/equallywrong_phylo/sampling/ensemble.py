"""Independent chains that run in rounds, and learn their proposals together between rounds."""

from collections.abc import Sequence

import numpy as np
from attrs import define, evolve

from equallywrong import Array
from equallywrong_phylo.inference.variant_fits import fit_whole
from equallywrong_phylo.likelihood.linked_tree import LinkedTree
from equallywrong_phylo.moves.state import COLUMNS, MOVED, PRESENT, SPENT, TRIED
from equallywrong_phylo.moves.stepwise_addition import starting_tree

from .chains import Proposals, States, Stretch, advance, together
from .clades import NOTHING_SEEN, Seen, clade_table, clades_in, with_trees
from .estimates import Round
from .keyed import Keyed, summed
from .parameter_draws import PartProposal
from .substitution import first_fits, scoring_step
from .target import Target
from .threads import Map

CHAINS = 8
"""Enough for their disagreement to give a standard error."""
_POWERS = 0.7, 0.5, 0.4, 0.3
"""Of the likelihood in heated chains, which are never counted. They find other peaks, which the
chains can then reach in one proposal."""
_HEATED_WEIGHT = 0.02
"""Of their samples, which should shape a proposal only where the chains have none."""
_FIRST_LENGTH = 0.02
"""Of every branch. The first sweep fits them."""
_SCORING_STEPS, _SCORED = 6, 0.5
"""Substitution parameters are fitted in at most so many steps, or to this gain in log units."""
_MOST_STRETCH = 2
"""By which the fit may change the chains' tree lengths. On weak data its own goes to extremes."""
_MEMORY, _FORGOTTEN = 0.8, 0.1
"""The weight that earlier samples keep after each round, so that those of the burn-in fade;
and the tries of moves below which a split is dropped."""
_SAVED = 24
"""The most samples that are kept of one chain in one round."""
_PARAMETER_WORK, _TREES = (0.1, 0.3), (1.2, 6)
"""Updates of the parameters for each tree's worth of edges fitted: where there is only a rate, and
otherwise, which makes them a tenth of the work. The number of trees is kept in this range."""
_NEGLIGIBLE = 1e-3
"""A split with a smaller tally for each sweep is left out of a round."""
_NO_TRIES = Keyed(np.zeros(0, np.int64), np.zeros((0, COLUMNS)))


@define(eq=False)
class Ensemble:
    target: Target
    rng: np.random.Generator
    map: Map
    chains: list[States]
    heated: list[States]
    proposals: Proposals
    seen: Seen = NOTHING_SEEN
    tries: Keyed = _NO_TRIES
    errors: Keyed | None = None
    """The splits' standard errors so far, which tell where to work."""
    fitted_per_sweep: float = 0
    """Edges, in the last round."""

    @classmethod
    def started(cls, target: Target, rng: np.random.Generator, map: Map) -> "Ensemble":
        sites, masks = target.data.sites, target.data.batch.points[:, : target.taxa]
        fits, length = first_fits(sites.parts), min(_FIRST_LENGTH, target.length_prior.upper / 2)

        def start(rng: np.random.Generator) -> States:
            tree = starting_tree(masks, target.counts, sites.length_sets, rng)
            tree.lengths[:] = length
            parameters = [fit.estimate[None, :-1] for fit in fits]
            return States(tree.take(None), parameters, np.ones((1, len(fits))), np.zeros(1))

        scales = np.full(sites.length_sets, length * target.edges)
        table = clade_table(NOTHING_SEEN, _NO_TRIES, None, scales, target)
        proposals = Proposals(table, [PartProposal.of(fit) for fit in fits], 0)
        return cls(target, rng, map, list(map(start, rng.spawn(CHAINS))), [], proposals)

    def run(self, sweeps: int, heated_sweeps: int = 0) -> Round:
        """Advance every chain by about so many sweeps, and learn from them."""
        keys, held = self.proposals.table.splits.keys, evolve(self.proposals, draws_per_sweep=0)
        jobs = [(chain, sweeps, 1.0) for chain in self.chains]
        if heated_sweeps:
            starts = zip(self.heated or self.chains, _POWERS, strict=False)
            jobs += [(chain, heated_sweeps, power) for chain, power in starts]

        def one(job: tuple[tuple[States, int, float], np.random.Generator]) -> Stretch:
            (start, sweeps, power), rng = job
            count, proposals = min(sweeps, _SAVED), held if power < 1 else self.proposals
            counts = power * self.target.counts
            return advance(self.target, start, proposals, count, sweeps // count, rng, counts)

        results = list(self.map(one, zip(jobs, self.rng.spawn(len(jobs)), strict=True)))
        chains, tallies = [r.states for r in results], [r.tally for r in results[:CHAINS]]
        self.chains, self.heated = chains[:CHAINS], chains[CHAINS:] or self.heated
        sweeps -= sweeps % min(sweeps, _SAVED)
        tally = np.sum(tallies, axis=0)
        self.fitted_per_sweep = tally[:, SPENT:].sum() / sweeps
        self._learn_trees(together(chains).trees, Keyed(keys, tally[:-1]))
        self._learn_parameters(np.array([r.outcomes for r in results[:CHAINS]]))
        return _round(sweeps, keys, tallies, self.chains)

    def _learn_trees(self, trees: LinkedTree, tally: Keyed) -> None:
        """The chains' trees come first, and then the heated ones."""
        cold = CHAINS * len(self.chains[0])
        weights = np.where(np.arange(len(trees.ring)) < cold, 1, _HEATED_WEIGHT)
        self.seen = with_trees(self.seen, trees, weights, _MEMORY)
        tries = summed(Keyed(self.tries.keys, _MEMORY * self.tries.rows), tally)
        self.tries = tries.where(tries.rows[:, TRIED:MOVED].sum(axis=1) > _FORGOTTEN)
        scales = trees.lengths[:cold].sum(axis=1).mean(axis=0)
        table = clade_table(self.seen, self.tries, self.errors, scales, self.target)
        self.proposals = evolve(self.proposals, table=table)

    def _learn_parameters(self, outcomes: Array) -> None:
        """`outcomes` are (chains, 2, parts)."""
        if not self.proposals.draws_per_sweep:
            return
        # A chain that has made few draws gets the benefit of the doubt.
        acceptance = ((outcomes[:, 1] + 0.5) / (outcomes.sum(axis=1) + 1)).min(axis=0)
        parts = zip(self.proposals.parts, together(self.chains).parameters, acceptance, strict=True)
        share = _PARAMETER_WORK[len(self.target.data.sites.start) > 0]
        self.proposals = Proposals(
            self.proposals.table,
            [part.adapted(values, accepted) for part, values, accepted in parts],
            share * float(np.clip(self.fitted_per_sweep / CHAINS / self.target.edges, *_TREES)),
        )

    def learn_of(self, trees: LinkedTree) -> None:
        """Make other trees known to the proposals, from the next round on."""
        self.seen = with_trees(self.seen, trees, np.full(len(trees.ring), _HEATED_WEIGHT))

    def fit_parameters(self, *, with_lengths: bool) -> None:
        """Fit the substitution parameters on the best chain's tree, and start each chain from
        a draw of its own around them."""
        parts = self.target.data.sites.parts
        best = max(self.chains, key=lambda chain: chain.log_likelihoods[-1])
        fits = self.proposals.fits_at(best.take(slice(-1, None)))
        tree, stretch = best.trees.take(-1), np.ones(1)
        if with_lengths:
            found = fit_whole(self.target, tree, fits, _SCORED / 10, with_prior=True)
            fits, stretch = (
                list(found.fits),
                found.tree.lengths.sum(axis=0) / tree.lengths.sum(axis=0),
            )
            tree = found.tree
        for _ in range(_SCORING_STEPS):
            fits = scoring_step(self.target.workspace(), parts, fits, tree)
            if max(fit.gain for fit in fits) < _SCORED:
                break
        rates = np.exp([fit.estimate[-1] for fit in fits])
        means = self.target.mean_rates(rates)
        for k, chain in enumerate(self.chains):
            parameters = [fit.proposal.draw(self.rng, 1) for fit in fits]
            trees = chain.trees.take(slice(-1, None))
            lengths = np.minimum(
                trees.lengths * means * stretch.clip(1 / _MOST_STRETCH, _MOST_STRETCH),
                self.target.length_prior.upper,
            )
            self.chains[k] = States(
                trees._replace(lengths=lengths),
                parameters,
                (rates / means)[None],
                chain.log_likelihoods[-1:],
            )
        self.proposals = Proposals(self.proposals.table, [PartProposal.of(fit) for fit in fits])


def _round(sweeps: int, keys: Array, tallies: Sequence[Array], chains: Sequence[States]) -> Round:
    """Splits that were not in the table have no tally, and are counted in the samples."""
    seen = np.stack([clades_in(chain.trees).ravel() for chain in chains])
    new = ~np.isin(seen, keys)
    counts = np.zeros((new.sum(), len(chains), TRIED))
    counts[np.arange(len(counts)), np.nonzero(new)[0], PRESENT] = sweeps / len(chains[0])
    known = np.stack([tally[:-1, :TRIED] for tally in tallies], axis=1).reshape(
        len(keys), TRIED * len(chains)
    )
    whole = summed(Keyed(keys, known), Keyed(seen[new], counts.reshape(-1, known.shape[1])))
    whole = whole.where(whole.rows.sum(axis=1) > _NEGLIGIBLE * sweeps)
    return Round.of(sweeps, whole.keys, whole.rows.reshape(len(whole.keys), len(chains), TRIED))
