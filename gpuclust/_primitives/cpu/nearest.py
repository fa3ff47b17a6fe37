"""Each row's nearest centre: filter on the lattice, then refine the close calls."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import _threads
from ..._arrays import Array
from .dots import COLUMNS, dot_tile
from .jit import helper, inline, kernel
from .lattice import LOWEST, Frame, Points, as_columns, as_panels, frame_for
from .metric import may_be_at_most, squared, squared_roughly
from .scratch import aligned, frozen, tasks
from .vectors import LANES, bits, convert, differs, load, lowest_lane, root, select, splat, store

_TASK_STEPS = 1e8
_ROUND_UP = 1 + 2.0**-18  # covers the float32 arithmetic of a margin


@inline
def _two_closest(panel: Array, centers: Points, k: int, closeness: Array) -> tuple[Any, Any, Any]:
    """The two highest closenesses, and the index of the first: negative if that centre is outside the ball."""
    best, second, index = splat(np.int32(LOWEST - 1)), splat(np.int32(LOWEST - 1)), splat(np.int32(0))
    for first in range(0, k, COLUMNS):
        dot_tile(panel, centers.words, centers.halves, first, closeness, first)
        for j in range(first, min(first + COLUMNS, k)):
            value = load(closeness, j * LANES)
            index = select(value > best, j | centers.outside[j], index)
            second, best = max(second, min(best, value)), max(best, value)
    return best, second, index


@inline
def _threshold(best: Any, halves: Any, slack: float) -> Any:
    """The closeness of a point two slacks farther than the closest. No centre below it can win."""
    distance = root(convert(halves - best + 1)) * math.sqrt(2)
    margin = convert((distance + slack) * (2 * slack * _ROUND_UP)) + 3
    return max(best, margin + LOWEST) - margin


@helper
def _refine(X: Array, top: int, Y: Array, lanes: int, closeness: Array, state: Array, least: Array) -> None:
    """Decide the given lanes among the centres that reach their threshold. `state` is (labels, thresholds)."""
    labels, threshold, started = state[0], load(state, LANES), 0
    for j in range(len(Y)):
        todo = bits(load(closeness, j * LANES) >= threshold) & lanes
        while todo:
            lane = lowest_lane(todo)
            todo &= todo - 1
            i, distance = top + lane, squared_roughly(X, top + lane, Y, j)
            if started >> lane & 1:
                if not may_be_at_most(distance, least[lane]):
                    continue
                if may_be_at_most(least[lane], distance) and squared(X, i, Y, j) >= squared(X, i, Y, labels[lane]):
                    continue
            started |= 1 << lane
            labels[lane], least[lane] = j, distance


@kernel
def _assign(
    start: int,
    stop: int,
    X: Array,
    Y: Array,
    slack: float,
    rows: Points,
    centers: Points,
    labels: Array,
    moves: Array,
    scratch: tuple[Array, ...],
) -> int:
    closeness, state, least = scratch
    count = 0
    for top in range(start, stop, LANES):
        real = (1 << min(LANES, stop - top)) - 1
        best, second, index = _two_closest(rows.words[top // LANES], centers, len(Y), closeness)
        threshold = _threshold(best, load(rows.halves, top), slack)
        # A point that was pulled onto the ball gives no upper bound.
        threshold = select(min(index, load(rows.outside, top)) < 0, LOWEST, threshold)
        store(state, 0, index)
        unsure = (bits(second >= threshold) | bits(index < 0)) & real
        if unsure:
            store(state, LANES, threshold)
            _refine(X, top, Y, unsure, closeness, state, least)
            index = load(state, 0)
        changed = bits(differs(index, load(labels, top))) & real
        if changed:
            while changed and len(moves):
                i = top + lowest_lane(changed)
                changed &= changed - 1
                moves[start + count, 0], moves[start + count, 1] = i, labels[i]
                count += 1
            store(labels, top, index)
    return count


class Assigner:
    """Rows prepared for any number of assignments."""

    def __init__(self, X: Array, frame: Frame, record_moves: bool) -> None:
        self.X, self.frame = X, frame
        self.rows = as_panels(X, frame)
        self._padded = np.full(len(self.rows.halves), -1, np.int32)
        self.labels = self._padded[: len(X)]
        self.moves = np.empty((len(X) * record_moves, 2), np.int32)

    def assign(self, Y: Array) -> np.ndarray:
        """Update `labels`. Return the (start, stop) ranges of `moves` that hold each changed row and its old label."""
        Y = frozen(Y)
        centers = as_columns(Y, self.frame)

        def task(start: int, stop: int) -> tuple[int, int]:
            scratch = aligned((len(Y) + COLUMNS, LANES), np.int32), np.empty((2, LANES), np.int32), np.empty(LANES)
            arguments = self.X, Y, self.frame.slack, self.rows, centers, self._padded, self.moves, scratch
            return start, start + _assign(start, stop, *arguments)

        return np.array(_threads.run(task, tasks(len(self.X), (len(Y) + 8) * (Y.shape[1] + 24), _TASK_STEPS, LANES)))


def nearest(X: Array, Y: Array) -> Array:
    assigner = Assigner(frozen(X), frame_for(X, Y), record_moves=False)
    assigner.assign(Y)
    return assigner.labels
