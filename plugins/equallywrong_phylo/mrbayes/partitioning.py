"""A block's subsets as our partitions, each of which has its own parameters and rate."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import attrs
import numpy as np

from equallywrong_phylo.partitions import Partition

from .block import Subset
from .settings import Model, has_own_rate


@attrs.frozen
class Partitioning:
    partitions: list[Partition]
    unlinked: bool
    unfollowed: list[str]


def partitioning(
    subsets: Sequence[Subset], models: Sequence[Model], unlinked: bool
) -> Partitioning:
    """Subsets that share everything are one partition, unless the user asks for `unlinked` ones."""
    groups: dict[Hashable, list[tuple[Subset, Model]]] = defaultdict(list)
    for place, (subset, model) in enumerate(zip(subsets, models, strict=True)):
        # A model that the block does not name may have any parameter.
        parameters = (*model.parameters, "brlens") if model.name else subset.links
        links = [subset.links[parameter] for parameter in parameters]
        apart = unlinked or has_own_rate(subset.settings)
        groups[place if apart else (subset.alphabet, model.name, *links)].append((subset, model))
    partitions = [
        Partition(
            "+".join(subset.partition.name for subset, _ in group),
            np.sort(np.concatenate([subset.partition.sites for subset, _ in group])),
            group[0][1].name or None,
        )
        for group in groups.values()
    ]
    if len(groups) == 1:
        return Partitioning(partitions, False, [])
    parts = [group[0] for group in groups.values()]
    uses = Counter(
        (name, one.links[name], one.alphabet) for one, model in parts for name in model.parameters
    )
    unfollowed = []
    if shared := dict.fromkeys(name for (name, _, _), count in uses.items() if count > 1):
        unfollowed.append(f"linked {', '.join(shared)} (here each partition has its own)")
    length_sets = len({subset.links["brlens"] for subset, _ in parts})
    if unlinked or length_sets == len(parts):
        return Partitioning(partitions, True, unfollowed)
    if length_sets > 1:
        unfollowed.append("unlink brlens for only some partitions (here all share them)")
    if not all(has_own_rate(subset.settings) for subset, _ in parts):
        unfollowed.append("prset ratepr=fixed, the default (here each partition has its own rate)")
    elif len({subset.links["ratemultiplier"] for subset, _ in parts}) > 1:
        unfollowed.append("unlink ratemultiplier (here the rates have a mean of 1)")
    return Partitioning(partitions, False, unfollowed)
