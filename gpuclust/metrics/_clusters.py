"""Clusters' means, and distances to them, that stay right however far the rows lie from the origin.

A mean rounded to float64 can be off by a large part of its cluster's spread. So it is kept as two float64 values.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array, blocks, gpu_of, namespace, to_numpy
from .._primitives import COUNTS, DIGIT_BITS, Extent, Scales, scale_for
from .._rows import Weighted, weighted_total
from ._labels import Labels

_NEGLIGIBLE = 2.0**-36  # a relative error that is well within the promised 1e-10
_MEAN_ERROR = 2.0**-100  # relative, of the two parts together


def row_blocks(array: Array, n: int, width: int) -> list[slice]:
    """Blocks of `n` rows of `width` values that stay near a CPU's cache, or fill the GPU that holds `array`."""
    return blocks(n, (1 << 17 if gpu_of(array) is None else 1 << 23) // width)


def squared_lengths(V: Array) -> Array:
    xp = namespace(V)
    return primitives.paired(V, xp.zeros((1, V.shape[1]), dtype=xp.float64), xp.zeros(V.shape[0], dtype=xp.int32))


class Means(NamedTuple):
    high: Array  # (k, features): the nearest float64
    low: Array  # what that leaves over
    weight: Array  # (k,)

    @classmethod
    def of(cls, sums: Array, weights: Array, scales: Scales) -> Means:
        xp = namespace(sums)
        quotient, correction, weight = primitives.means(sums, weights, scales)
        high = quotient + correction
        low = (quotient - high) + correction
        # Rounding must not move the mean of equal values off them, since they may dwarf all others.
        return cls(high, xp.where(xp.abs(low) > _MEAN_ERROR * xp.abs(high), low, 0.0), weight[:, 0])

    def take(self, clusters: Array) -> Means:
        xp = namespace(clusters)
        return Means(*(xp.take(part, clusters, axis=0) for part in self))

    def squared_gaps(self, other: Means) -> Array:
        """From each mean to its partner in `other`, or to the only one there."""
        return squared_lengths((self.high - other.high) + (self.low - other.low))


class Clusters:
    """Rows with their labels, and each cluster's exact sum. `extent` covers the rows."""

    def __init__(self, data: Weighted, labels: Labels, extent: Extent) -> None:
        xp = namespace(data.X)
        self.data, self.labels, self.k = data, labels, labels.sizes.shape[0]
        single = data.X.dtype == xp.float32
        if data.weight is None:
            self._scales = Scales(scale_for(extent, single), COUNTS)
            self._weights = xp.reshape(labels.sizes, (-1, 1, 1))
        else:
            column = xp.reshape(data.weight, (-1, 1))
            weights = primitives.extent(column)
            self._scales = Scales(scale_for(extent, single, weights), scale_for(weights))
            self._weights = primitives.group_sum(column, labels.codes, self.k, None, self._scales.weights)
        self._sums = primitives.group_sum(data.X, labels.codes, self.k, data.weight, self._scales.sums)
        self.means = Means.of(self._sums, self._weights, self._scales)

    def within(self) -> float:
        """The weighted sum of squared distances from rows to their means."""
        to_high = weighted_total(primitives.paired(self.data.X, self.means.high, self.labels.codes), self.data.weight)
        # No float64 is nearer to a mean than `high`, so this takes off at most half, and little cancels.
        return float(to_high - weighted_total(squared_lengths(self.means.low), self.means.weight))

    def between(self) -> float:
        """The same from each row's mean to the mean of all."""
        xp = namespace(self._sums)
        sums, weights = (xp.sum(part, axis=0, keepdims=True) for part in (self._sums, self._weights))
        whole = Means.of(sums, weights, self._scales)
        return float(weighted_total(self.means.squared_gaps(whole), self.means.weight))

    def losses(self) -> Array:
        """Each cluster's weighted sum of plain distances from its rows to its mean."""
        X, codes, (high, low, weight) = self.data.X, self.labels.codes, self.means
        xp, (n, d) = namespace(X), X.shape
        squares = primitives.paired(X, high, codes)
        losses = self._sum_roots(squares)
        if not xp.any(xp.sqrt(squared_lengths(low)) * weight > _NEGLIGIBLE * losses):
            return losses
        with primitives.planned(n, 10 * n * d):
            for rows in row_blocks(X, n, d):
                gaps = xp.astype(X[rows, :], xp.float64, copy=False) - xp.take(high, codes[rows], axis=0)
                squares[rows] = primitives.paired(gaps, low, codes[rows])
        return self._sum_roots(squares)

    def _sum_roots(self, squares: Array) -> Array:
        xp, weight = namespace(squares), self.data.weight
        column = xp.reshape(xp.sqrt(squares) if weight is None else xp.sqrt(squares) * weight, (-1, 1))
        scale = scale_for(primitives.extent(column))
        return primitives.to_float(primitives.group_sum(column, self.labels.codes, self.k, None, scale), scale)[0][:, 0]

    def share_a_mean(self, clusters: np.ndarray) -> bool:
        """Whether two of these clusters, which have no weights, have exactly the same mean."""
        sums, sizes = to_numpy(self._sums)[clusters], to_numpy(self.labels.sizes)[clusters]
        means = {
            tuple(
                Fraction(sum(limb << DIGIT_BITS * place for place, limb in enumerate(limbs)), size)
                for limbs in cluster.T.tolist()
            )
            for cluster, size in zip(sums, sizes.tolist(), strict=True)
        }
        return len(means) < len(clusters)
