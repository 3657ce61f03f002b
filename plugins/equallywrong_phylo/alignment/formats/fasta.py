"""FASTA."""

from collections import Counter

from equallywrong_phylo.alignment.matrix import Matrix, check_size
from equallywrong_phylo.text.names import split_word


def parse_fasta(text: str) -> Matrix:
    """Biopython would not say which sequence has the wrong length, and is slow to import."""
    check_size(text.count("\n>") + 1, 1)
    lines = (line.lstrip() for line in text.split("\n"))
    entries = "".join(f"\n{line}" for line in lines if not line.startswith(";")).split("\n>")[1:]
    records = [entry.partition("\n") for entry in entries]
    titles = [title.strip() for title, _, _ in records]
    names = [split_word(title)[0] for title in titles]
    notices: tuple[str, ...] = ()
    shared, count = Counter(names).most_common(1)[0]
    # In ">Pan troglodytes" and ">Pan paniscus", the second word is no description.
    if count > 1 and len(set(titles)) == len(titles):
        names = titles
        notices = (f"Several titles begin with {shared!r}, so whole titles are used as names.",)
    return Matrix(names, ["".join(row.split()) for _, _, row in records], notices=notices)
