"""Each row's distance to its k-th nearest row, from the tiles that bounding boxes cannot rule out."""

from __future__ import annotations

import math

import cupy
import numpy as np

from ..._arrays import Array, blocks
from ..._progress import track
from ..portable.metric import Kind, Metric
from ..portable.ranked import CHORD_ERROR, bounding_points, from_squares
from .launch import blocks_for, kernel, multiprocessors
from .loops import DOUBLE, loop_for

LEAF, BRANCH = 64, 32  # as in ranked.cu
LIST_BYTES = 256 << 20  # for the lists of the rows in one stripe
_SAMPLE = 16


def spatial_order(points: Array) -> Array:
    """The rows in the order of a k-d tree, whose nodes start at multiples of their sizes. It affects speed alone."""
    n = points.shape[0]
    order, places = cupy.arange(n), cupy.arange(n)
    for level in range(((n - 1) // LEAF).bit_length(), 0, -1):
        size = LEAF << level
        starts, nodes = places[::size, None], places // size
        sample = points[order[starts + cupy.minimum(size, n - starts) * cupy.arange(_SAMPLE) // _SAMPLE]]
        feature = cupy.abs(sample - sample.mean(axis=1, keepdims=True)).sum(axis=1).argmax(axis=1)
        by_value = cupy.argsort(points[order, feature[nodes]])
        order = order[by_value[cupy.argsort(nodes[by_value])]]  # stable
    return order


def _corners(low: Array, high: Array, size: int) -> tuple[Array, Array]:
    """The least and the greatest values of each `size` rows."""
    (n, axes), whole = low.shape, low.shape[0] // size

    def reduce(rows: Array, extreme: Array) -> Array:
        parts = [extreme(rows[: whole * size].reshape(whole, size, axes), axis=1)] if whole else []
        return cupy.concatenate(parts + ([extreme(rows[whole * size :], axis=0)[None]] if n % size else []))

    return reduce(low, cupy.min), reduce(high, cupy.max)


def kth_distance(X: Array, metric: Metric, k: int) -> Array:
    (n, d), loop = X.shape, loop_for(DOUBLE)
    points, norm = bounding_points(X, metric)
    axes = points.shape[1] if norm <= Kind.CHEBYSHEV else 0  # boxes say nothing about the others
    order = spatial_order(points) if axes else cupy.arange(n)
    rows = X[order]
    points = rows if points is X else points[order]
    leaves = _corners(points, points, LEAF)
    boxes = [
        cupy.ascontiguousarray(cupy.stack(corners).transpose(2, 0, 1), DOUBLE)
        for corners in (leaves, _corners(*leaves, BRANCH))
    ]
    n_steps = 1 << (boxes[1].shape[2] - 1).bit_length()

    kind, room = Kind.SQEUCLIDEAN if metric.sums_squares else metric.kind, 2 * k + LEAF
    run = kernel("ranked.cu", "rank_distances", X.dtype, kind, loop.rows)
    fitting = max(1, LIST_BYTES // (8 * room * loop.rows)) * loop.rows
    size = min(n, fitting, loop.rows_per_launch(kind, d, LEAF * BRANCH))
    # A launch that cannot fill the GPU takes as long as one that just does.
    budget = max(1, loop.rows_per_launch(kind, d, max(size, loop.rows * multiprocessors())) // LEAF)
    bounds, lists = cupy.full(n, math.inf), cupy.empty((size, room))
    for stripe in track(blocks(n, size)):
        count = stripe.stop - stripe.start
        steps, counts = cupy.full(blocks_for(count, loop.rows), -1, np.int32), cupy.zeros(count, np.uint32)
        search = rows, n, d, metric.p, k, stripe.start, *boxes, axes, CHORD_ERROR, n_steps, min(budget, n)
        while int(steps.min()) < n_steps:  # Ctrl-C is seen between launches
            run(steps.size, loop.threads, *search, steps, counts, bounds[stripe], lists)
    result = cupy.empty(n)
    result[order] = from_squares(bounds, metric)
    return result
