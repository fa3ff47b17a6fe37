"""Overrides of the portable primitives."""

from ..portable import (
    Centers,
    Partition,
    Potential,
    distance_sums,
    extent,
    group_sum,
    nearest,
    neighborhoods,
    paired,
    pairwise,
)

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
