"""The taxon that a tip stands for, where a program has numbered, marked or renamed it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from equallywrong_phylo.text.names import name_key

from .newick_parser import without_mark


def as_taxa(tips: list[str], rows: Sequence[str]) -> list[str]:
    """A tip that matches none of the alignment's `rows`, or several, keeps its name."""
    if set(rows).issuperset(tips):
        return tips
    taxa = set(map(name_key, rows))
    bare = [tip if name_key(tip) in taxa else without_mark(tip) for tip in tips]
    numbered = {str(number): name for number, name in enumerate(rows, 1)}
    if numbered.keys() >= set(bare) and taxa.isdisjoint(bare):
        return [numbered[tip] for tip in bare]
    absent, present = defaultdict(list), set(map(name_key, tips))
    for name in rows:
        if name_key(name) not in present:
            absent[_renamed(name)].append(name)
    keys = {
        tip: _renamed(unmarked)
        for tip, unmarked in zip(tips, bare, strict=True)
        if name_key(tip) not in taxa
    }
    uses = Counter(keys.values())
    matches = {
        tip: absent[key][0] for tip, key in keys.items() if len(absent[key]) == uses[key] == 1
    }
    return [matches.get(tip, tip) for tip in tips]


def _renamed(name: str) -> bytes:
    """IQ-TREE writes an underscore for each byte that is special in Newick, or might be."""
    return re.sub(rb"[^\w.-]", b"_", name.encode(errors="replace"))
