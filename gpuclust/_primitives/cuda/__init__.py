"""Overrides of the portable primitives."""

from ..portable import (
    Centers,
    Partition,
    Potential,
)
from .distances import distance_sums, paired, pairwise
from .nearest import nearest
from .sums import extent, group_sum
from .tiles import neighborhoods

__all__ = [
    "Centers",
    "Partition",
    "Potential",
    "distance_sums",
    "extent",
    "group_sum",
    "nearest",
    "neighborhoods",
    "paired",
    "pairwise",
]
