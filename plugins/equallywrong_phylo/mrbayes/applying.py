"""The user's options, completed by a block, and notices of what was taken from it."""

from collections.abc import Sequence

import attrs
import numpy as np
from attrs import evolve

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.branch_priors import DEFAULT_BRANCH_PRIOR
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.partitions.sites import Mask, check_partitions, describe_sites, restricted
from equallywrong_phylo.text.listing import some_of

from .block import Block, Subset
from .partitioning import partitioning
from .settings import Model, branch_prior, other_unfollowed, sets_model, substitution_model


@attrs.frozen
class Options:
    """What a block can set. None leaves the choice to it, or else to our default."""

    partitions: Sequence[Partition] | None
    unlinked: bool
    branch_prior: str | None


def apply_block(
    block: Block, alignment: Alignment, needed: Mask, given: Options, *, has_model: bool
) -> tuple[Options, list[str]]:
    """`alignment` has the taxa to analyse, and `needed` marks the sites that need a partition."""
    subsets = [
        evolve(subset, partition=partition)
        for subset in block.subsets
        for partition in restricted([subset.partition], ~block.excluded)
    ]
    if not subsets:
        raise InputError("It excludes every site.")
    # A block that only defines sets says nothing about the model that its author then chose.
    stated = block.starts_chain or any(sets_model(subset.settings) for subset in subsets)
    models = [substitution_model(subset.settings, subset.alphabet) for subset in subsets]
    if has_model or not stated:
        models = [evolve(model, name="", unfollowed=()) for model in models]
    unfollowed = [text for model in models for text in model.unfollowed]
    unfollowed += [text for subset in subsets for text in other_unfollowed(subset.settings)]
    if given.partitions is None:
        check_partitions([subset.partition for subset in subsets], needed)
        found = partitioning(subsets, models, given.unlinked)
        partitions, unlinked, lacking = found.partitions, found.unlinked, found.unfollowed
    else:
        partitions, lacking = _with_models(given.partitions, subsets, models)
        unlinked = given.unlinked
    prior, lacking_priors = (given.branch_prior, []) if given.branch_prior else _prior(subsets)
    options = Options(partitions, unlinked, prior)
    notices = [_summary(block, alignment, given, options, len(subsets), has_model)]
    if rest := dict.fromkeys([*unfollowed, *lacking, *lacking_priors, *block.unfollowed]):
        notices.append(
            "These parts of the MrBayes block were not followed, so the posterior may differ from "
            f"MrBayes's: {'; '.join(rest)}."
        )
    return options, notices


def _with_models(
    partitions: Sequence[Partition], subsets: Sequence[Subset], models: Sequence[Model]
) -> tuple[list[Partition], list[str]]:
    """A partition that names no model gets the block's for its sites, if that is a single one."""
    result, divided = [], []
    for partition in partitions:
        names = {
            model.name
            for subset, model in zip(subsets, models, strict=True)
            if np.isin(partition.sites, subset.partition.sites).any()
        }
        if partition.model is None and len(names) == 1:
            partition = evolve(partition, model=names.pop() or None)
        elif partition.model is None and names:
            divided.append(partition.name)
        result.append(partition)
    return result, [f"its several models for the sites of {some_of(divided)}"] * bool(divided)


def _prior(subsets: Sequence[Subset]) -> tuple[str, list[str]]:
    priors = {branch_prior(subset.settings) for subset in subsets}
    if len(priors) == 1 and (prior := priors.pop()):
        return prior, []
    written = (subset.settings.get("brlenspr") for subset in subsets)
    return DEFAULT_BRANCH_PRIOR, [f"prset brlenspr={value}" for value in written if value]


def _summary(
    block: Block, alignment: Alignment, given: Options, used: Options, subsets: int, has_model: bool
) -> str:
    partitions = used.partitions or ()
    deleted = [name for name in block.deleted if name not in alignment.names]
    parts = [f"Deleted: {some_of(deleted)}."] * bool(deleted)
    if block.excluded.any():
        parts.append(f"Excluded: {describe_sites(np.flatnonzero(block.excluded))}.")
    if len(partitions) > 1:
        listed = [
            one.name + f" ({one.model})" * bool(one.model and not has_model) for one in partitions
        ]
        shown = ", ".join(listed) if any(one.model for one in partitions) else some_of(listed)
        lengths = "branch lengths" if used.unlinked else "rate"
        parts.append(f"Partitions, each with its own parameters and {lengths}: {shown}.")
    elif subsets > 1 and given.partitions is None:
        parts.append(f"Its {subsets} partitions share every parameter, and so are one.")
    if len(partitions) == 1 and partitions[0].model and not has_model:
        parts.append(f"Model: {partitions[0].model}.")
    if not has_model and not any(one.model for one in partitions):
        parts.append("It sets no model, so the default applies.")
    parts.append(
        f"Priors: {used.branch_prior} on branch lengths, and MrBayes's defaults elsewhere."
    )
    overridden = {
        "deleted taxa": len(deleted) < len(block.deleted),
        "partitions": given.partitions is not None,
        "models": has_model,
        "prior on branch lengths": given.branch_prior,
    }
    if names := [name for name, is_given in overridden.items() if is_given]:
        parts.append(f"Options override its {', '.join(names)}.")
    return " ".join(["The MrBayes block applies; --ignore-block sets it aside.", *parts])
