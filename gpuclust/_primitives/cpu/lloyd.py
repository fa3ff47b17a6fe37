"""A Lloyd iteration in which only the rows that moved touch the sums."""

from __future__ import annotations

import numpy as np

from ... import _threads
from ..._arrays import Array, blocks
from ..portable import lloyd as portable
from ..portable.lloyd import Scales, Step, Tally, summarize
from ..portable.sums import DIGIT_BITS
from .jit import inline, kernel
from .lattice import frame_for
from .metric import squared, squared_roughly
from .nearest import Assigner
from .scratch import NO_WEIGHTS, frozen, tasks
from .sums import add_row, add_term, two_product, two_sum, units_of
from .vectors import prefetch

_AHEAD = 8  # moves between asking for a row and reading it
_ROUND_VALUES = 1e8  # of moved rows, between two chances to see Ctrl-C


@kernel
def _apply_moves(
    first: int,
    stop: int,
    X: Array,
    weight: Array,
    centers: Array,
    labels: Array,
    moves: Array,
    ranges: Array,
    units: tuple[Array, Array],
    changes: tuple[Array, ...],
) -> None:
    """Note what the moves change for clusters first..stop. Each cluster's gain is summed in row order."""
    sums, weights, gains, terms = changes
    d = X.shape[1]
    for r in range(len(ranges)):
        for m in range(ranges[r, 0], ranges[r, 1]):
            coming = moves[min(m + _AHEAD, ranges[r, 1] - 1), 0]
            for f in range(0, min(d, 64), 8):
                prefetch(X, coming * d + f)
            i, old = moves[m, 0], moves[m, 1]
            new, w = labels[i], weight[i] if len(weight) else 1.0
            for cluster, signed in (new, w), (old, -w):
                if first <= cluster < stop:
                    add_row(sums, cluster - first, X, i, signed, units[0], terms)
                    add_term(weights, cluster - first, 0, signed, units[1])
            if old >= 0 and first <= new < stop:
                saved = squared_roughly(X, i, centers, old) - squared_roughly(X, i, centers, new)
                gains[new - first] += w * max(saved, 0.0)


class Partition(portable.Partition):
    def __init__(self, X: Array, weight: Array | None, k: int, scales: Scales) -> None:
        super().__init__(frozen(X), weight, k, scales)
        self._assigner = Assigner(self.X, frame_for(X), record_moves=True)
        self._weight = frozen(NO_WEIGHTS if weight is None else weight)
        self._units = units_of(scales.sums), units_of(scales.weights)
        self.labels = self._assigner.labels

    def assign(self, centers: Array) -> Tally:
        ranges, gains, d = self._assigner.assign(centers), np.zeros(self.k), self.X.shape[1]
        moved, tally = int(np.sum(ranges[:, 1] - ranges[:, 0])), self.tally

        def task(first: int, stop: int, some: Array) -> None:
            own = [field[first:stop] for field in (tally.sums, tally.weights, gains)]
            copies = [field.copy() for field in own]  # so that no two threads write to one cache line
            arguments = self.X, self._weight, frozen(centers), self.labels, self._assigner.moves, some, self._units
            _apply_moves(first, stop, *arguments, (*copies, np.empty((2, d))))
            for field, copy in zip(own, copies, strict=True):
                field[...] = copy

        threads = min(_threads.count(), 1 + moved * (d + 30) // 200_000)
        for some in tasks(len(ranges), moved * (d + 30) / len(ranges), _ROUND_VALUES * threads):
            _threads.run(task, blocks(self.k, -(-self.k // threads)), ranges[some])
        tally.moved[0], tally.gain[0] = moved, gains.sum()
        return tally


@inline
def _to_floats(sums: Array, units: Array, digits: Array, high: Array, low: Array) -> None:
    """portable.sums.to_float, for one cluster."""
    limbs, d = sums.shape
    carry = digits[limbs]
    for f in range(d):
        carry[f] = 0
    for limb in range(limbs):
        for f in range(d):
            value = sums[limb, f] + carry[f]
            digits[limb, f], carry[f] = value & (1 << DIGIT_BITS) - 1, value >> DIGIT_BITS
    for f in range(d):
        high[f], low[f] = carry[f] * (units[limbs - 1, 0] * 2.0**DIGIT_BITS), 0.0
    for limb in range(limbs - 1, -1, -1):
        unit = units[limb, 0]
        for f in range(d):
            high[f], lost = two_sum(high[f], digits[limb, f] * unit)
            low[f] += lost
    for f in range(d):
        high[f], low[f] = two_sum(high[f], low[f])


@kernel
def _average(
    first: int,
    stop: int,
    tally: Tally,
    units: tuple[Array, Array],
    single: bool,
    current: Array,
    proposed: Array,
    report: Array,
    scratch: tuple[Array, ...],
) -> None:
    digits, high, low = scratch
    for j in range(first, stop):
        _to_floats(tally.weights[j], units[1], digits, high, low)
        weight, weight_low = high[0], low[0]
        _to_floats(tally.sums[j], units[0], digits, high, low)
        old, new = current[j], proposed[j]
        for f in range(len(old)):
            quotient = high[f] / weight
            product, lost = two_product(quotient, weight)
            correction = ((((high[f] - product) - lost) + low[f]) - quotient * weight_low) / weight
            mean = np.float64(np.float32(quotient + correction)) if single else quotient + correction
            new[f] = mean if weight > 0 else old[f]
            before, after = (old[f] - quotient) - correction, (mean - quotient) - correction
            high[f] = before * before - after * after
        drop = 0.0
        for f in range(len(old)):
            drop += high[f]
        report[0, j], report[1, j] = weight, squared(current, j, proposed, j)
        report[2, j] = weight * drop if weight > 0 else 0.0


class Centers(portable.Centers):
    def propose(self, tally: Tally) -> Step:
        (k, d), units = self.current.shape, (units_of(self.scales.sums), units_of(self.scales.weights))
        report, limbs = np.empty((3, k)), max(map(len, units))

        def task(first: int, stop: int) -> None:
            scratch = np.empty((limbs + 1, d), np.int64), np.empty(d), np.empty(d)
            _average(first, stop, tally, units, self.single, self.current, self.proposed, report, scratch)

        _threads.run(task, tasks(k, 10 * (d + 8)))
        return summarize(int(tally.moved[0]), float(tally.gain[0]), report)
