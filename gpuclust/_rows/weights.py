"""Weights as centre-based methods use them."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from .. import _primitives as primitives
from .._arrays import Array, namespace, take_rows
from .._primitives import COUNTS, Extent, Scales, scale_for


class Weighted(NamedTuple):
    """The rows that count. A row of weight zero is left out, so it is absent at every step."""

    X: Array
    weight: Array | None  # the given weights over `unit`: positive, and below 2
    unit: float  # a power of two, so dividing by it is exact
    kept: Array | None  # these rows' numbers in the input; None if none was left out

    def take(self, rows: Array) -> Weighted:
        weight = None if self.weight is None else namespace(rows).take(self.weight, rows)
        return Weighted(primitives.take(self.X, rows), weight, self.unit, None)

    def scales(self, extent: Extent, single: bool = False) -> Scales:
        """The grids that hold the exact sums of these rows, which lie within `extent`, and fit float32 if `single`."""
        if self.weight is None:
            return Scales(scale_for(extent, single), COUNTS)
        weights = primitives.extent(self.weight[:, None])
        return Scales(scale_for(extent, single, weights), scale_for(weights))


def weigh(X: Array, weight: Array | None, is_table: bool = False) -> Weighted:
    if weight is None:
        return Weighted(X, None, 1.0, None)
    xp = namespace(X)
    unit = 2.0 ** (math.frexp(float(xp.max(weight)))[1] - 1)
    weight = weight / unit
    if xp.all(weight == 1):
        return Weighted(X, None, unit, None)
    # Exact sums stop at the smallest normal float64, so a weight below that is zero to them.
    (kept,) = xp.nonzero(weight >= 2.0**-1022)
    if kept.shape[0] == X.shape[0]:
        return Weighted(X, weight, unit, None)
    X = take_rows(X, kept)
    return Weighted(xp.take(X, kept, axis=1) if is_table else X, xp.take(weight, kept), unit, kept)


def weighted_total(values: Array, weight: Array | None) -> Fraction:
    """The exact sum of float64 values, each first multiplied by its weight."""
    return primitives.total(values if weight is None else values * weight)
