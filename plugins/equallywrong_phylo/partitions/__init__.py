"""Partitions of an alignment's sites, from NEXUS charsets or a RAxML-style file."""

from .reading import read_partitions
from .sites import Partition

__all__ = ["Partition", "read_partitions"]
