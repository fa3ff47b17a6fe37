"""The primitives that algorithms are written against, each sent to the back end that suits its input.

`portable` states every contract. `cpu` and `cuda` give the same results faster.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import Any

import array_api_compat
import numpy as np
from scipy import sparse

from .._arrays import Array, dense_rows, namespace, stored, to_numpy
from .._sparse import SparseRows
from . import portable
from .portable import sparse as sparse_rows
from .portable.graph import Graph
from .portable.lloyd import Centers, Partition, Scales, Step, Tally, means
from .portable.metric import EUCLIDEAN, SQEUCLIDEAN, Kind, Metric
from .portable.radius import NONE, Neighborhoods, Table, spread
from .portable.seeding import Potential
from .portable.sums import COUNTS, DIGIT_BITS, Extent, Scale, digits, scale_for, to_float
from .portable.unite import unite

__all__ = [
    "COUNTS",
    "DIGIT_BITS",
    "EUCLIDEAN",
    "NONE",
    "SQEUCLIDEAN",
    "Centers",
    "Extent",
    "Kind",
    "Metric",
    "Neighborhoods",
    "Partition",
    "Potential",
    "Scale",
    "Scales",
    "Step",
    "Tally",
    "digits",
    "means",
    "scale_for",
    "spread",
    "to_float",
    "unite",
]

# Host jobs within either limit take the portable code, so they never wait for a compiler.
SMALL_ROWS = 1024
SMALL_STEPS = 1e7  # coordinate differences, or their like: some tens of milliseconds
_PASS_STEPS = 10  # what one value costs in a pass that is not a tile loop
_LLOYD_PASSES = 20

forced: ContextVar[str | None] = ContextVar("forced", default=None)
_is_large: ContextVar[bool] = ContextVar("is_large", default=False)


@contextmanager
def force(backend: str) -> Iterator[None]:
    """For tests and benchmarks: "portable" runs that code on any array, and "tuned" the kernels at any size."""
    token = forced.set(backend)
    try:
        yield
    finally:
        forced.reset(token)


@contextmanager
def planned(rows: int, steps: float) -> Iterator[None]:
    """The calls in this block are parts of a job of this size. If it is large, even small ones take the kernels."""
    token = _is_large.set(_is_large.get() or _repays_compiler(rows, steps))
    try:
        yield
    finally:
        _is_large.reset(token)


def _repays_compiler(rows: int, steps: float) -> bool:
    return rows > SMALL_ROWS and steps > SMALL_STEPS


def _backend(X: Array, steps: float, other_rows: int = 0) -> Any:
    if forced.get() == "portable":
        return portable
    if array_api_compat.is_cupy_array(stored(X)):
        from . import cuda

        return cuda
    if forced.get() == "tuned" or _is_large.get() or _repays_compiler(max(X.shape[0], other_rows), steps):
        from . import cpu

        return cpu
    return portable


def _size(X: Array) -> int:
    return int(math.prod(stored(X).shape))


def _for_pairs(X: Array, Y: Array, metric: Metric = EUCLIDEAN) -> Any:
    return portable if metric.kind == Kind.PRECOMPUTED else _backend(X, _size(X) * Y.shape[0], Y.shape[0])


def _for_lloyd(X: Array, k: int) -> Any:
    return _backend(X, _size(X) * (k + _PASS_STEPS) * _LLOYD_PASSES)


def _targets(X: SparseRows, Y: Array) -> sparse_rows.Targets:
    return sparse_rows.Targets(Y, _for_pairs(X, Y))


def extent(X: Array) -> Extent:
    return _backend(X, _size(X)).extent(X.values[:, None] if isinstance(X, SparseRows) else X)


def pairwise(X: Array, Y: Array, metric: Metric, single: bool = False) -> Array:
    """Sparse rows take only the metrics that sum squares."""
    if not isinstance(X, SparseRows):
        return _for_pairs(X, Y, metric).pairwise(X, Y, metric, single)
    xp, table = namespace(X), _targets(X, Y).pairwise(X)
    table = xp.sqrt(table) if metric == EUCLIDEAN else table / 2 if metric.kind == Kind.COSINE else table
    return xp.astype(table, xp.float32) if single else table


def nearest(X: Array, Y: Array) -> Array:
    return _targets(X, Y).nearest(X) if isinstance(X, SparseRows) else _for_pairs(X, Y).nearest(X, Y)


def paired(X: Array, Y: Array, index: Array) -> Array:
    """For sparse rows these are right to 1e-11, but not to the last bit."""
    if isinstance(X, SparseRows):
        return _targets(X, Y).paired(X, index)
    return _backend(X, _size(X) * _PASS_STEPS).paired(X, Y, index)


def squared_lengths(X: Array) -> Array:
    xp, (n, d) = namespace(X), X.shape
    if isinstance(X, SparseRows):
        return sparse_rows.squared_lengths(X, xp.arange(n), _backend(X, _size(X) * _PASS_STEPS))
    return paired(X, xp.zeros((1, d), dtype=xp.float64), xp.zeros(n, dtype=xp.int32))


def farthest(X: Array, Y: Array, index: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` rows with the largest `paired` distances (the lowest first, in a tie), and those distances."""
    xp, distances, count = namespace(X), paired(X, Y, index), min(count, X.shape[0])
    if isinstance(X, SparseRows):
        (close,) = xp.nonzero(distances >= xp.sort(distances)[-count] * (1 - 2.0**-20))
        distances[close] = _targets(X, Y).exact(X, close, index[close])
    rows = xp.argsort(-distances, stable=True)[:count]
    return rows, xp.take(distances, rows)


def distance_sums(
    X: Array,
    Y: Array,
    metric: Metric,
    groups: Array,
    n_groups: int,
    weight: Array | None = None,
    caps: tuple[Array, Array] | None = None,
) -> Iterator[tuple[slice, Array]]:
    steps = _size(X) * (_PASS_STEPS if metric.kind == Kind.PRECOMPUTED else groups.shape[0])
    return _backend(X, steps, groups.shape[0]).distance_sums(X, Y, metric, groups, n_groups, weight, caps)


def group_sum(V: Array, groups: Array | None, n_groups: int, weight: Array | None, scale: Scale) -> Array:
    return _backend(V, _size(V) * _PASS_STEPS * scale.limbs).group_sum(V, groups, n_groups, weight, scale)


def count(groups: Array, n_groups: int) -> Array:
    """The int64 size of each group, from int32 group numbers that are not negative."""
    if isinstance(groups, np.ndarray):
        return np.bincount(groups, minlength=n_groups)
    xp = namespace(groups)
    return group_sum(xp.ones((groups.shape[0], 1), dtype=xp.float32), groups, n_groups, None, COUNTS)[:, 0, 0]


def group_weights(groups: Array, n_groups: int, weight: Array | None, scale: Scale) -> Array:
    """Each group's exact weight, as `group_sum` gives it."""
    if weight is None:
        return count(groups, n_groups)[:, None, None]
    return group_sum(weight[:, None], groups, n_groups, None, scale)


def total(values: Array) -> Fraction:
    """The exact sum of a finite float64 vector."""
    column = namespace(values).reshape(values, (-1, 1))
    scale = scale_for(extent(column))
    limbs = to_numpy(group_sum(column, None, 1, None, scale)).ravel().tolist()
    return sum(limb << DIGIT_BITS * place for place, limb in enumerate(limbs)) * Fraction(2) ** scale.low


def partition(X: Array, weight: Array | None, k: int, scales: Scales) -> Partition:
    if isinstance(X, SparseRows):
        return sparse_rows.Partition(X, weight, k, scales, _for_lloyd(X, k))
    return _for_lloyd(X, k).Partition(X, weight, k, scales)


def centers(start: Array, scales: Scales, single: bool, n_rows: int) -> Centers:
    """The centres for a run over `n_rows` rows."""
    return _backend(start, _size(start) * n_rows * _LLOYD_PASSES, n_rows).Centers(start, scales, single)


def group_means(X: Array, groups: Array, defaults: Array, weight: Array | None, scales: Scales) -> tuple[Array, Array]:
    """Each group's float64 mean, or its row of `defaults` if it has no rows; and on the host, its weight."""
    xp, k = namespace(X), defaults.shape[0]
    weights = group_weights(groups, k, weight, scales.weights)
    totals = to_float(weights, scales.weights)[0]
    if isinstance(X, SparseRows):
        return xp.where(totals > 0, sparse_rows.group_means(X, groups, weight, weights, scales), defaults), to_numpy(
            totals
        )[:, 0]
    found, nothing = centers(defaults, scales, False, X.shape[0]), xp.zeros(1, dtype=xp.float64)
    found.propose(Tally(group_sum(X, groups, k, weight, scales.sums), weights, xp.astype(nothing, xp.int64), nothing))
    return found.proposed, to_numpy(totals)[:, 0]


def reassign(
    X: Array, weight: Array, labels: Array, points: Array, means: Array, totals: Array, spherical: bool
) -> int:
    """For arrays on the host."""
    return int(_for_lloyd(X, points.shape[0]).reassign(X, weight, labels, points, means, totals, spherical))


def potential(X: Array, weight: Array | None, n_candidates: int) -> Potential:
    """The state of a seeding that will try `n_candidates` rows in all."""
    if isinstance(X, SparseRows):
        return Potential(X, weight, lambda rows, caps: _targets(X, dense_rows(X, rows)).capped(X, caps))
    return _backend(X, _size(X) * (n_candidates + _PASS_STEPS) * 2).Potential(X, weight)


def neighborhoods(X: Array, metric: Metric, radius: float) -> Neighborhoods:
    return Graph(X, radius) if sparse.issparse(X) else _for_pairs(X, X, metric).neighborhoods(X, metric, radius)


def radius_min(X: Array, Y: Array, metric: Metric, radius: float, values: Array) -> Array:
    """For each row of X, the least value (as in `Neighborhoods.min`) of Y's rows within the radius, or NONE.

    A precomputed X has a column for each value, and Y is not used.
    """
    xp, n = namespace(values), X.shape[0]
    if metric.kind == Kind.PRECOMPUTED:
        table = (Graph if sparse.issparse(X) else Table)(X.T, radius, square=False)
        return table.min(values, xp.ones(n, dtype=xp.bool))
    values = xp.concat([xp.full(n, NONE, dtype=xp.int64), values])
    return neighborhoods(xp.concat([X, Y]), metric, radius).min(values, xp.arange(values.shape[0]) < n)[:n]
