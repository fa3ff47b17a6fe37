"""The one driver of Lloyd's algorithm."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import accumulate
from operator import add
from typing import NamedTuple

from .. import _primitives as primitives
from .._arrays import Array, namespace, to_numpy
from .._primitives import Partition, Scales, Tally
from .._progress import track
from .._rows import Chunk, Rows, weighted_total

# scikit-learn measures `tol` against the data's variance, which one far row can make so large that any run
# stops at once. So the variance counts for at most this many times the variance within the clusters.
_SPREAD_LIMIT = 100


class Run(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    history: list[float]
    n_iter: int
    n_empty: int


class _Far(NamedTuple):
    """A row that could fill an empty cluster. Sorting puts the farthest first."""

    closeness: float
    row: int
    cost: float
    values: Array


def cost(X: Array, weight: Array | None, centers: Array, labels: Array) -> Fraction:
    return weighted_total(primitives.paired(X, centers, labels), weight)


def _add(a: Tally, b: Tally) -> Tally:
    return Tally(*map(add, a, b))


def _farthest(part: Partition, start: int, centers: Array, count: int) -> list[_Far]:
    xp = namespace(centers)
    distances = primitives.paired(part.X, centers, part.labels)
    rows = xp.argsort(-distances, stable=True)[: min(count, distances.shape[0])]
    far = xp.take(distances, rows)
    costs = far if part.weight is None else far * xp.take(part.weight, rows)
    values = xp.astype(xp.take(part.X, rows, axis=0), xp.float64)
    found = zip(*(to_numpy(column).tolist() for column in (far, rows, costs)), strict=True)
    return [_Far(-d, start + row, saved, values[i, :]) for i, (d, row, saved) in enumerate(found) if d > 0]


class Lloyd:
    """Runs Lloyd's algorithm from any number of starts, preparing the rows once."""

    def __init__(self, rows: Rows[Chunk], k: int, scales: Scales, single: bool, max_iter: int, tol: float) -> None:
        self.parts = rows.map(lambda chunk: primitives.partition(chunk.X, chunk.weight, k, scales))
        self.n_rows = rows.map_reduce(lambda chunk, _: int(chunk.X.shape[0]), add)
        self.scales, self.single, self.max_iter, self.tol = scales, single, max_iter, tol
        self._spread: tuple[float, float] | None = None

    def run(self, start: Array) -> Run:
        centers = primitives.centers(start, self.scales, self.single, self.n_rows)
        tally = self._assign(centers.current)
        step = centers.propose(tally)
        total, divisor = self._total_spread(tally) if self.tol else (0.0, 1.0)
        # falls[t] is the cost saved after update t, up to and including the next update. Adding these to the
        # final cost gives the whole history from the rows that moved alone, and nothing cancels.
        falls: list[float] = []
        inertia, settled, unchanged = None, False, False
        for _ in track(range(self.max_iter)):
            far = self._farthest(centers.current, len(step.empty)) if step.empty else []
            if not far and falls and (settled or step.moved == 0):
                unchanged = not settled
                break
            if far:
                step = centers.propose(self._fill(centers.current, step.empty, far))
            if falls:
                falls[-1] += step.drop + math.fsum(row.cost for row in far)
            centers.accept()
            shift, step = step.shift, centers.propose(self._assign(centers.current))
            falls.append(step.gain)
            inertia, settled = None, shift <= self.tol * (total / divisor)
            if settled:
                inertia = self._cost(centers.current)
                total = min(total, _SPREAD_LIMIT * inertia)  # the cost only falls, so this limit stays true
                settled = shift <= self.tol * (total / divisor)
        inertia = self._cost(centers.current) if inertia is None else inertia
        history = list(accumulate(reversed(falls), initial=inertia))[:0:-1]
        labels = namespace(start).concat(self.parts.map_reduce(lambda part, _: [part.labels], add))
        # As in scikit-learn, the pass that finds nothing to change counts as an iteration.
        return Run(centers.current, labels, inertia, history, len(falls) + unchanged, len(step.empty))

    def _assign(self, centers: Array) -> Tally:
        return self.parts.map_reduce(lambda part, _: part.assign(centers), _add)

    def _cost(self, centers: Array) -> float:
        return float(self.parts.map_reduce(lambda part, _: cost(part.X, part.weight, centers, part.labels), add))

    def _total_spread(self, tally: Tally) -> tuple[float, float]:
        """The cost of one cluster, and what to divide a cost by to get a variance for each feature."""
        if self._spread is None:
            xp = namespace(tally.sums)
            sums, weights = (xp.sum(field, axis=0, keepdims=True) for field in (tally.sums, tally.weights))
            mean, _, weight = primitives.means(sums, weights, self.scales)
            total = self.parts.map_reduce(lambda p, _: cost(p.X, p.weight, mean, xp.zeros_like(p.labels)), add)
            self._spread = float(total), float(weight[0, 0]) * mean.shape[1]
        return self._spread

    def _farthest(self, centers: Array, count: int) -> list[_Far]:
        """Up to `count` rows that are not at their centres: the farthest, and the lowest in a tie."""
        return sorted(self.parts.map_reduce(lambda part, start: _farthest(part, start, centers, count), add))[:count]

    def _fill(self, centers: Array, empty: list[int], far: list[_Far]) -> Tally:
        """Move each far row, and the centre, into an empty cluster."""
        pairs = list(zip(far, empty, strict=False))
        for row, cluster in pairs:
            centers[cluster, :] = row.values

        def move(part: Partition, start: int) -> Tally:
            own = {row.row - start: cluster for row, cluster in pairs if 0 <= row.row - start < part.X.shape[0]}
            return part.move(list(own), list(own.values()))

        return self.parts.map_reduce(move, _add)
