"""The primitives that algorithms are written against, each sent to the back end that suits its input.

`portable` states every contract. `cpu` and `cuda` give the same results faster.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import Any

import array_api_compat
from scipy import sparse

from .._arrays import Array, namespace, to_numpy
from . import portable
from .portable.graph import Graph
from .portable.lloyd import Centers, Partition, Scales, Step, Tally, means
from .portable.metric import EUCLIDEAN, Kind, Metric
from .portable.radius import NONE, Neighborhoods, Table, spread
from .portable.seeding import Potential
from .portable.sums import COUNTS, DIGIT_BITS, Extent, Scale, digits, scale_for, to_float
from .portable.unite import unite

__all__ = [
    "COUNTS",
    "EUCLIDEAN",
    "NONE",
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
    if array_api_compat.is_cupy_array(X):
        from . import cuda

        return cuda
    if forced.get() == "tuned" or _is_large.get() or _repays_compiler(max(X.shape[0], other_rows), steps):
        from . import cpu

        return cpu
    return portable


def _size(X: Array) -> int:
    return int(X.shape[0] * X.shape[1])


def _for_pairs(X: Array, Y: Array, metric: Metric = EUCLIDEAN) -> Any:
    return portable if metric.kind == Kind.PRECOMPUTED else _backend(X, _size(X) * Y.shape[0], Y.shape[0])


def _for_lloyd(X: Array, k: int) -> Any:
    return _backend(X, _size(X) * (k + _PASS_STEPS) * _LLOYD_PASSES)


def extent(X: Array) -> Extent:
    return _backend(X, _size(X)).extent(X)


def pairwise(X: Array, Y: Array, metric: Metric, single: bool = False) -> Array:
    return _for_pairs(X, Y, metric).pairwise(X, Y, metric, single)


def nearest(X: Array, Y: Array) -> Array:
    return _for_pairs(X, Y).nearest(X, Y)


def paired(X: Array, Y: Array, index: Array) -> Array:
    return _backend(X, _size(X) * _PASS_STEPS).paired(X, Y, index)


def distance_sums(X: Array, Y: Array, metric: Metric, groups: Array, n_groups: int) -> Iterator[tuple[slice, Array]]:
    return _for_pairs(X, Y, metric).distance_sums(X, Y, metric, groups, n_groups)


def group_sum(V: Array, groups: Array | None, n_groups: int, weight: Array | None, scale: Scale) -> Array:
    return _backend(V, _size(V) * _PASS_STEPS * scale.limbs).group_sum(V, groups, n_groups, weight, scale)


def total(values: Array) -> Fraction:
    """The exact sum of a finite float64 vector."""
    column = namespace(values).reshape(values, (-1, 1))
    scale = scale_for(extent(column))
    limbs = to_numpy(group_sum(column, None, 1, None, scale)).ravel().tolist()
    return sum(limb << DIGIT_BITS * place for place, limb in enumerate(limbs)) * Fraction(2) ** scale.low


def partition(X: Array, weight: Array | None, k: int, scales: Scales) -> Partition:
    return _for_lloyd(X, k).Partition(X, weight, k, scales)


def centers(start: Array, scales: Scales, single: bool, n_rows: int) -> Centers:
    """The centres for a run over `n_rows` rows."""
    return _backend(start, _size(start) * n_rows * _LLOYD_PASSES, n_rows).Centers(start, scales, single)


def potential(X: Array, weight: Array | None, n_candidates: int) -> Potential:
    """The state of a seeding that will try `n_candidates` rows in all."""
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
