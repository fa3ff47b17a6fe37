"""The loops over sparse rows."""

from __future__ import annotations

import numpy as np

from ... import _threads
from ..._arrays import Array
from ..._sparse import SparseRows
from .jit import kernel
from .scratch import frozen, tasks
from .vectors import LANES, load_wide, splat, store

Parts = tuple[Array, Array, Array]


def _parts(X: SparseRows) -> Parts:
    return frozen(X.starts), frozen(X.columns), frozen(X.values)


def _mean_length(X: SparseRows) -> float:
    return len(X.values) / max(X.shape[0], 1)


@kernel
def _dots(start: int, stop: int, first_row: int, X: Parts, table: Array, out: Array, lanes: Array) -> None:
    (starts, columns, values), k = X, table.shape[1]
    for i in range(start, stop):
        for first in range(0, k, LANES):
            count, total = min(LANES, k - first), splat(0.0)
            for entry in range(starts[first_row + i], starts[first_row + i + 1]):
                total = total + load_wide(table, columns[entry] * k + first, count) * values[entry]
            store(lanes, 0, total)
            for lane in range(count):
                out[i, first + lane] = lanes[lane]


def sparse_dots(X: SparseRows, rows: slice, columns: Array) -> Array:
    out = np.empty((rows.stop - rows.start, columns.shape[1]))

    def task(start: int, stop: int) -> None:
        _dots(start, stop, rows.start, _parts(X), frozen(columns), out, np.empty(LANES))

    _threads.run(task, tasks(len(out), _mean_length(X) * (columns.shape[1] + 16), 4e6))
    return out


@kernel
def _pairs(start: int, stop: int, X: Parts, rows: Array, Y: Parts, others: Array, out: Array) -> None:
    for pair in range(start, stop):
        a, a_end, b, b_end = X[0][rows[pair]], X[0][rows[pair] + 1], Y[0][others[pair]], Y[0][others[pair] + 1]
        total = 0.0
        while a < a_end and b < b_end:  # with no branch, as the order of two rows' features cannot be predicted
            in_a, in_b = X[1][a] <= Y[1][b], Y[1][b] <= X[1][a]
            gap = X[2][a] * in_a - Y[2][b] * in_b
            total += gap * gap
            a, b = a + in_a, b + in_b
        for entry in range(a, a_end):
            total += X[2][entry] * X[2][entry]
        for entry in range(b, b_end):
            total += Y[2][entry] * Y[2][entry]
        out[pair] = total


def sparse_pairs(X: SparseRows, rows: Array, Y: SparseRows, others: Array) -> Array:
    out, steps = np.empty(len(rows)), _mean_length(X) + _mean_length(Y)
    _threads.run(_pairs, tasks(len(out), steps, 2e5), _parts(X), frozen(rows), _parts(Y), frozen(others), out)
    return out
