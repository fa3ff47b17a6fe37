"""Rows as the families share them: in chunks, with weights, under a metric, and drawn as starts."""

from .chunks import Chunk, Rows
from .space import Space, closest
from .starts import default_trials, plusplus_rows, random_rows
from .weights import Weighted, weigh, weighted_total

__all__ = [
    "Chunk",
    "Rows",
    "Space",
    "Weighted",
    "closest",
    "default_trials",
    "plusplus_rows",
    "random_rows",
    "weigh",
    "weighted_total",
]
