"""Sequence alignments, and the reader of the files that they come in."""

from .alignment import Alignment
from .reading import read_alignment

__all__ = ["Alignment", "read_alignment"]
