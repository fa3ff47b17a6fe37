"""Tables and sums of reference distances."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ... import _threads
from ..._arrays import Array, blocks
from ..._progress import track
from ..portable.distances import BLOCK_BYTES
from ..portable.metric import Kind, Metric
from .jit import kernel
from .metric import four_squared
from .scratch import aligned, frozen, tasks
from .tile import fill_fused_tile, fill_tile, put_lane
from .vectors import LANES, load, splat, store

_WIDTH = 48  # rows of Y in a tile
_TASK_STEPS = 3e7
_ROW_STEPS = 4e6  # the most for one row in a task, so that Ctrl-C is seen and a float64 copy of Y is small


def pair_steps(metric: Metric, d: int) -> int:
    """The time for one pair, in vectorised coordinate differences."""
    return (d + 4) * (500 if metric.kind >= Kind.MINKOWSKI else 1)


@kernel
def _sum_rows(
    start: int,
    stop: int,
    X: Array,
    Y: Array,
    kind: int,
    p: float,
    fused: bool,
    groups: Array,
    out: Array,
    scratch: tuple[Array, ...],
) -> None:
    panel, tile, sums = scratch
    for top in range(start, stop, LANES):
        for lane in range(LANES):
            put_lane(panel, lane, X, min(top + lane, stop - 1))
        for group in range(len(sums)):
            store(sums, group * LANES, splat(0.0))
        for first in range(0, len(Y), _WIDTH):
            last = min(first + _WIDTH, len(Y))
            if fused:
                fill_fused_tile(kind, panel, Y, first, last, tile)
            else:
                fill_tile(kind, p, panel, Y, first, last, tile)
            for j in range(first, last):
                place = groups[j] * LANES
                store(sums, place, load(sums, place) + load(tile, (j - first) * LANES))
        for lane in range(min(LANES, stop - top)):
            for group in range(len(sums)):
                out[top + lane, group] += sums[group, lane]


def _sum_into(out: Array, X: Array, Y: Array, metric: Metric, groups: Array, fused: bool = False) -> Array:
    def task(start: int, stop: int) -> None:
        scratch = tuple(aligned((rows, LANES), np.float64) for rows in (X.shape[1], _WIDTH, out.shape[1]))
        _sum_rows(start, stop, X, Y, int(metric.kind), metric.p, fused, groups, out, scratch)

    _threads.run(task, tasks(len(X), len(Y) * pair_steps(metric, X.shape[1]), _TASK_STEPS, LANES))
    return out


def pairwise(X: Array, Y: Array, metric: Metric, single: bool = False) -> Array:
    table = np.zeros((len(X), len(Y)), np.float32 if single else np.float64)
    alone = frozen(np.arange(len(Y), dtype=np.int32))  # each row of Y is a group
    return _sum_into(table, frozen(X), frozen(np.asarray(Y, np.float64)), metric, alone)


def distance_sums(X: Array, Y: Array, metric: Metric, groups: Array, n_groups: int) -> Iterator[tuple[slice, Array]]:
    X, groups, steps = frozen(X), frozen(groups), pair_steps(metric, X.shape[1])
    panels = min(BLOCK_BYTES // (8 * n_groups * LANES), _threads.count() * max(16, int(4e9 / steps / LANES / len(Y))))
    for rows in track(blocks(len(X), max(1, panels) * LANES)):
        sums = np.zeros((rows.stop - rows.start, n_groups))
        for part in tasks(len(Y), steps, _ROW_STEPS):
            _sum_into(sums, X[rows], frozen(np.asarray(Y[part], np.float64)), metric, groups[part], metric.sums_squares)
        yield rows, sums


@kernel
def _paired(start: int, stop: int, X: Array, Y: Array, index: Array, out: Array) -> None:
    for a in range(start, stop, 4):
        b, c, d = min(a + 1, stop - 1), min(a + 2, stop - 1), min(a + 3, stop - 1)
        found = four_squared(X[a], Y[index[a]], X[b], Y[index[b]], X[c], Y[index[c]], X[d], Y[index[d]])
        out[a], out[b], out[c], out[d] = found


def paired(X: Array, Y: Array, index: Array) -> Array:
    out = np.empty(len(X))
    _threads.run(_paired, tasks(len(X), X.shape[1] + 4), frozen(X), frozen(Y), frozen(index), out)
    return out
