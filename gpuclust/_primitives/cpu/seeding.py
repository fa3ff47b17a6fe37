"""k-means++ scoring. The filter finds the few rows that a candidate might bring closer."""

from __future__ import annotations

import numpy as np

from ... import _threads
from ..._arrays import Array
from ..portable.seeding import FAR, mass_factor
from .dots import COLUMNS, dot_tile
from .jit import inline, kernel
from .lattice import LOWEST, Frame, Points, as_columns, as_panels, frame_for, least_closeness
from .metric import squared
from .scratch import NO_WEIGHTS, aligned, frozen, tasks
from .vectors import LANES, bits, load, lowest_lane

_STRIP = 8 * LANES  # rows that share one entry of the tables of masses and of largest costs


@inline
def _cost(weight: Array, i: int, distance: float) -> float:
    return distance * weight[i] if len(weight) else distance


@kernel
def _find(start: int, stop: int, rows: Points, candidates: Points, thresholds: Array, hits: Array, tile: Array) -> None:
    """For each candidate and panel, the lanes that the candidate might bring closer."""
    for top in range(start, stop, LANES):
        real, threshold = (1 << min(LANES, stop - top)) - 1, load(thresholds, top)
        for first in range(0, len(hits), COLUMNS):
            dot_tile(rows.words[top // LANES], candidates.words, candidates.halves, first, tile, 0)
            for j in range(first, min(first + COLUMNS, len(hits))):
                hits[j, top // LANES] = bits(load(tile, (j - first) * LANES) >= threshold) & real


@kernel
def _gains(
    start: int, stop: int, X: Array, Y: Array, weight: Array, distances: Array, factor: float, hits: Array, gains: Array
) -> None:
    for top in range(start, stop, LANES):
        for j in range(len(Y)):
            todo = np.int64(hits[j, top // LANES])
            while todo:
                i = top + lowest_lane(todo)
                todo &= todo - 1
                now = min(squared(X, i, Y, j), distances[i])
                gains[j] += np.int64(_cost(weight, i, distances[i]) * factor) - np.int64(_cost(weight, i, now) * factor)


@kernel
def _lower(
    start: int,
    stop: int,
    X: Array,
    Y: Array,
    hits: Array,
    halves: Array,
    frame: Frame,
    distances: Array,
    thresholds: Array,
) -> None:
    for top in range(start, stop, LANES):
        todo = np.int64(hits[top // LANES])
        while todo:
            i = top + lowest_lane(todo)
            todo &= todo - 1
            distances[i] = min(squared(X, i, Y, 0), distances[i])
            thresholds[i] = least_closeness(halves[i], distances[i], frame)


@kernel
def _weigh(start: int, stop: int, weight: Array, distances: Array, factor: float, masses: Array) -> int:
    """Each strip's mass. Returns the bits of the largest cost, which order as the costs do."""
    largest = 0
    for top in range(start, stop, _STRIP):
        mass, part, factors = 0, distances[top : top + _STRIP], weight[top : top + _STRIP]
        for i in range(len(part)):
            cost = _cost(factors, i, part[i])
            mass += int(cost * factor)
            largest = max(largest, int(np.float64(cost).view(np.int64)))
        masses[top // _STRIP] = mass
    return largest


@kernel
def _locate(targets: Array, strips: Array, weight: Array, distances: Array, factor: float) -> None:
    """Turn each mass to pass within a strip into the row that passes it."""
    for t in range(len(targets)):
        i, left = strips[t] * _STRIP - 1, targets[t]
        while left >= 0:
            i += 1
            left -= np.int64(_cost(weight, i, distances[i]) * factor)
        targets[t] = i


class Potential:
    def __init__(self, X: Array, weight: Array | None) -> None:
        self.X, self.weight, self.frame = frozen(X), frozen(NO_WEIGHTS if weight is None else weight), frame_for(X)
        self.rows = as_panels(self.X, self.frame)
        self.distances, self.thresholds = np.full(len(X), FAR), np.full(len(self.rows.halves), LOWEST, np.int32)
        self.masses = np.empty(-(-len(X) // _STRIP), np.int64)
        self.blocks = tasks(len(X), X.shape[1] + 16, 4e6, _STRIP)
        self.factor = mass_factor(FAR * float(self.weight.max(initial=0) or 1), len(X))
        self._weigh_all()

    def draw(self, uniforms: Array) -> Array:
        running = np.cumulative_sum(self.masses, include_initial=True)
        total = running[-1] or len(self.X)
        targets = np.minimum((uniforms * float(total)).astype(np.int64), total - 1)
        if running[-1]:
            strips = np.searchsorted(running, targets, side="right") - 1
            targets -= running[strips]
            _locate(targets, strips, self.weight, self.distances, self.factor)
        return targets

    def add_best(self, candidates: Array) -> Array:
        Y = frozen(self.X[candidates].astype(np.float64))
        points, hits = as_columns(Y, self.frame), np.empty((len(Y), len(self.rows.words)), np.uint32)

        def score(start: int, stop: int) -> Array:
            gains = np.zeros(len(Y), np.int64)
            _find(start, stop, self.rows, points, self.thresholds, hits, aligned((COLUMNS, LANES), np.int32))
            if len(Y) > 1:
                _gains(start, stop, self.X, Y, self.weight, self.distances, self.factor, hits, gains)
            return gains

        best = int(np.argmax(sum(_threads.run(score, self.blocks))))

        def lower(start: int, stop: int) -> int:
            state = self.rows.halves, self.frame, self.distances, self.thresholds
            _lower(start, stop, self.X, Y[best:], hits[best], *state)
            return _weigh(start, stop, self.weight, self.distances, self.factor, self.masses)

        largest = np.int64(max(_threads.run(lower, self.blocks))).view(np.float64)
        if (factor := mass_factor(float(largest), len(self.X))) != self.factor:
            self.factor = factor
            self._weigh_all()
        return candidates[best : best + 1].copy()

    def _weigh_all(self) -> None:
        _threads.run(_weigh, self.blocks, self.weight, self.distances, self.factor, self.masses)
