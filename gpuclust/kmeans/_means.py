"""Clusters whose centres are means, for Lloyd's driver. It sees its data only through `Rows`."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import accumulate
from operator import add
from typing import NamedTuple

from .. import _primitives as primitives
from .._arrays import Array, dense_rows, namespace, to_numpy
from .._primitives import Centers, Partition, Scales, Step, Tally
from .._rows import Chunk, Rows, weighted_total
from ._form import Form
from ._lloyd import Assignment
from ._sphere import Directions

# scikit-learn measures `tol` against the data's variance, which one far row can make so large that any run
# stops at once. So the variance counts for at most this many times the variance within the clusters.
SPREAD_LIMIT = 100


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
    rows, far = primitives.farthest(part.X, centers, part.labels, count)
    costs = far if part.weight is None else far * namespace(rows).take(part.weight, rows)
    values = dense_rows(part.X, rows)
    found = zip(*(to_numpy(column).tolist() for column in (far, rows, costs)), strict=True)
    return [_Far(-d, start + row, saved, values[i, :]) for i, (d, row, saved) in enumerate(found)]


class Means:
    def __init__(
        self, rows: Rows[Chunk], k: int, scales: Scales, form: Form, tol: float, spread: float = math.nan
    ) -> None:
        """`spread` is the cost of the rows as one cluster, if that is known."""
        self.parts = rows.map(lambda chunk: primitives.partition(chunk.X, chunk.weight, k, scales))
        self.n_rows = rows.map_reduce(lambda chunk, _: int(chunk.X.shape[0]), add)
        self.scales, self.form, self.tol = scales, form, tol
        self._spread = spread

    def begin(self, start: Array) -> Assignment:
        self._centers: Centers | Directions
        if self.form.spherical:
            self._centers = Directions(start, self.scales, self.form, self.n_rows)
        else:
            self._centers = primitives.centers(start, self.scales, self.form.single, self.n_rows)
        tally = self._assign()
        self._step: Step = self._centers.propose(tally)
        self.total_cost, self.divisor = self._total_spread(tally) if self.tol else (0.0, 1.0)
        # falls[t] is the cost saved after update t, up to and including the next update. Adding these to the
        # final cost gives the whole history from the rows that moved alone, and nothing cancels.
        self._falls: list[float] = []
        self._refill_gain, self._inertia = 0.0, math.nan
        return Assignment(self._step.moved, self._step.empty)

    def refill(self, empty: list[int]) -> bool:
        centers = self._centers.current
        far = sorted(self.parts.map_reduce(lambda part, start: _farthest(part, start, centers, len(empty)), add))
        pairs = [
            pair for pair in zip(far, empty, strict=False) if -pair[0].closeness > self.form.noise(centers.shape[1])
        ]
        if not pairs:
            return False
        for row, cluster in pairs:
            centers[cluster, :] = row.values

        def move(part: Partition, start: int) -> Tally:
            own = {row.row - start: cluster for row, cluster in pairs if 0 <= row.row - start < part.X.shape[0]}
            return part.move(list(own), list(own.values()))

        self._step = self._centers.propose(self.parts.map_reduce(move, _add))
        self._refill_gain = math.fsum(row.cost for row, _ in pairs)
        return True

    def advance(self) -> Assignment:
        if self._falls:
            self._falls[-1] += self._step.drop + self._refill_gain
        self._centers.accept()
        shift, self._step = self._step.shift, self._centers.propose(self._assign())
        self._falls.append(self._step.gain)
        self._refill_gain, self._inertia = 0.0, math.nan
        if self._is_small(shift):
            self._inertia = self._cost()
            self.total_cost = min(
                self.total_cost, SPREAD_LIMIT * self._inertia
            )  # the cost only falls, so this stays true
        return Assignment(self._step.moved, self._step.empty, self._is_small(shift))

    def finish(self) -> tuple[Array, Array, float, list[float]]:
        centers, unit = self._centers, self.form.cost_unit
        inertia = self._cost() if math.isnan(self._inertia) else self._inertia
        history = [value * unit for value in accumulate(reversed(self._falls), initial=inertia)][:0:-1]
        return (
            centers.stored if isinstance(centers, Directions) else centers.current,
            self.labels(),
            inertia * unit,
            history,
        )

    def labels(self) -> Array:
        labels = self.parts.map_reduce(lambda part, _: [part.labels], add)
        return namespace(labels[0]).concat(labels)

    def distances(self) -> Array:
        """After a run, each row's squared distance to its centre."""
        distances = self._measured.map_reduce(lambda pair, _: [pair[0]], add)
        return namespace(distances[0]).concat(distances)

    def _total_spread(self, tally: Tally) -> tuple[float, float]:
        """The cost of one cluster, and what to divide a cost by to get a variance for each feature."""
        xp = namespace(tally.sums)
        sums, weights = (xp.sum(field, axis=0, keepdims=True) for field in (tally.sums, tally.weights))
        mean, _, weight = primitives.means(sums, weights, self.scales)
        if math.isnan(self._spread):
            self._spread = float(
                self.parts.map_reduce(lambda p, _: cost(p.X, p.weight, mean, xp.zeros_like(p.labels)), add)
            )
        return self._spread, float(weight[0, 0]) * mean.shape[1]

    def _is_small(self, shift: float) -> bool:
        return shift <= self.tol * (self.total_cost / self.divisor)

    def _assign(self) -> Tally:
        centers = self._centers.current
        return self.parts.map_reduce(lambda part, _: part.assign(centers), _add)

    def _cost(self) -> float:
        centers = self._centers.current
        self._measured = self.parts.map(lambda part: (primitives.paired(part.X, centers, part.labels), part.weight))
        return float(self._measured.map_reduce(lambda pair, _: weighted_total(*pair), add))
