"""The steps of mini-batch k-means, and when to stop taking them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array, dense_rows, like, namespace
from .._primitives import Scales
from .._rows import Weighted, weighted_total
from ._form import Form
from ._means import cost

_LEAST_GAIN = 1e-3
_ROWS_PER_REVIEW = 10  # for each cluster, between two looks for starved ones


@dataclass
class Seen:
    """What a model has taken in. It lives on the host."""

    weights: np.ndarray  # of the rows that each centre has averaged
    random: np.random.RandomState
    rows: int = 0  # since the last look for starved clusters
    calls: int = 0  # of `partial_fit`


def take_step(
    batch: Weighted, centers: Array, seen: Seen, form: Form, scales: Scales, starved_share: float
) -> tuple[Array, float]:
    """Make each centre the mean of all the rows that it has ever won. Returns them, and the batch's cost before."""
    k, points = centers.shape[0], form.point(centers)
    labels, distances = primitives.assign(batch.X, points)
    moved, won = primitives.group_means(batch.X, labels, k, batch.weight, scales)
    seen.rows += batch.X.shape[0]
    is_due = seen.rows >= _ROWS_PER_REVIEW * k or not seen.weights.all()
    won = won * batch.unit
    shares = np.divide(won, seen.weights + won, out=np.zeros(k), where=won > 0)[:, None]
    # A centre's first rows replace it, since a step from a far start would keep that start's rounding error.
    start = namespace(centers).where(like(shares == 1, centers), 0.0, points) if np.any(shares == 1) else points
    moved -= start
    moved *= like(shares, centers)
    moved += start
    seen.weights = seen.weights + won
    if is_due:
        _restart_starved(batch, moved, seen, won, starved_share)
    return form.stored(moved, points), float(weighted_total(distances, batch.weight))


def _restart_starved(batch: Weighted, centers: Array, seen: Seen, won: np.ndarray, share: float) -> None:
    """Put the centres that have won least on random rows, at most one for two rows of the batch.

    One that has just won rows stays: it may be all that serves an outlier.
    """
    n, seen.rows = batch.X.shape[0], 0
    is_starved = (seen.weights < share * seen.weights.max()) & (won == 0)
    order = np.lexsort((seen.weights, ~is_starved))
    count = min(int(np.count_nonzero(is_starved)), n // 2)
    if count:
        rows = dense_rows(batch.X, like(seen.random.choice(n, count, replace=False), centers))
        for place, cluster in enumerate(order[:count].tolist()):
            centers[cluster, :] = rows[place, :]
        seen.weights[order[:count]] = seen.weights[order[count]]  # or they would be restarted again at once


class Progress:
    """A running mean of the batches' costs for each row, and how long it has not fallen."""

    def __init__(self, batch_size: int, n: int, patience: int | None) -> None:
        self.rate, self.patience = min(2 * batch_size / (n + 1), 1.0), math.inf if patience is None else patience
        self._needed = 1.0 if batch_size < n else 1 - _LEAST_GAIN  # with no sampling noise, the cost always creeps down
        self.mean, self._best, self._steps, self._stalled = math.nan, math.inf, 0, 0

    def has_stalled(self, cost: float) -> bool:
        self._steps += 1
        # The first cost is that of the start, so it is forgotten.
        self.mean = cost if self._steps <= 2 else self.mean + (cost - self.mean) * self.rate
        if self._steps == 1:
            return False
        self._best, self._stalled = (
            (self.mean, 0) if self.mean < self._needed * self._best else (self._best, self._stalled + 1)
        )
        return self._stalled >= self.patience


def weight_of(data: Weighted) -> float:
    return float(data.X.shape[0] if data.weight is None else primitives.total(data.weight))


def variance(data: Weighted, scales: Scales) -> float:
    """The mean over the features."""
    xp, (n, d) = namespace(data.X), data.X.shape
    together = xp.zeros(n, dtype=xp.int32)
    mean, _ = primitives.group_means(data.X, together, 1, data.weight, scales)
    return float(cost(data.X, data.weight, mean, together)) / (weight_of(data) * d)
