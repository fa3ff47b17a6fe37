"""The reference distance for one pair of rows, as in portable/metric.py."""

from __future__ import annotations

import math

import numpy as np

from ..._arrays import Array
from ..portable.metric import Kind
from .jit import any_order, helper, inline

SQEUCLIDEAN, EUCLIDEAN, COSINE, MANHATTAN, CHEBYSHEV, HAMMING, JACCARD, MINKOWSKI, HAVERSINE = (
    int(kind) for kind in Kind if kind != Kind.PRECOMPUTED
)


@inline
def squared(X: Array, i: int, Y: Array, j: int) -> float:
    total = 0.0
    for f in range(X.shape[1]):
        gap = np.float64(X[i, f]) - np.float64(Y[j, f])
        total += gap * gap
    return total


@any_order
def _squared_in_any_order(x: Array, y: Array) -> float:
    total = 0.0
    for f in range(len(x)):
        gap = np.float64(x[f]) - np.float64(y[f])
        total += gap * gap
    return total


@inline
def squared_roughly(X: Array, i: int, Y: Array, j: int) -> float:
    """`squared` in vector order. `may_be_at_most` covers the difference."""
    return squared(X, i, Y, j) if X.shape[1] < 16 else _squared_in_any_order(X[i], Y[j])


@inline
def may_be_at_most(a: float, b: float) -> bool:
    """Whether a <= b could hold between the reference values. Up to 2^26 roundings, or underflows, lie in each."""
    return a <= b * (1 + 2.0**-24) + 2.0**-1000


@helper
def minkowski_step(total: float, gap: float, p: float) -> float:
    high, low = max(total, gap), min(total, gap)
    return high * (1 + (low / high) ** p) ** (1 / p) if low > 0 else high


@helper
def haversine(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    north, east = math.sin((lat_a - lat_b) / 2), math.sin((lon_a - lon_b) / 2)
    share = north * north + math.cos(lat_a) * math.cos(lat_b) * (east * east)
    return 2 * math.asin(math.sqrt(min(max(share, 0.0), 1.0)))
