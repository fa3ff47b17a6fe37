"""The alternating method: assign the rows, then take each cluster's most central row."""

from __future__ import annotations

import numpy as np

from .._arrays import Array, like, namespace, to_numpy
from .._progress import track
from .._rows import Space, closest, weighted_total
from ._medoid import central_row
from ._swaps import Run


def assign(space: Space, medoids: np.ndarray) -> tuple[Array, Array]:
    """Each row's nearest medoid and its distance. A table's are read from the medoids' columns."""
    X, xp = space.X, namespace(space.X)
    chosen = xp.take(X, like(medoids, X), axis=int(space.is_table))
    if space.is_table:
        return closest(chosen, None, space.metric)
    return closest(X, xp.astype(chosen, xp.float64), space.metric)


def _clusters(labels: np.ndarray, distances: Array, medoids: np.ndarray) -> list[np.ndarray]:
    """Each cluster's rows, with its medoid. One that would be empty takes a farthest row, if any row has a cost."""
    k, labels, medoids = len(medoids), labels.copy(), medoids.copy()
    if len(empty := np.flatnonzero(np.bincount(labels, minlength=k) == 0)):
        gaps = to_numpy(distances).copy()
        gaps[medoids] = 0
        farthest = np.argsort(-gaps, kind="stable")[: min(len(empty), int(np.count_nonzero(gaps)))]
        medoids[empty[: len(farthest)]] = farthest
    labels[medoids] = np.arange(k)
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def alternate(space: Space, weight: Array | None, start: np.ndarray, rule: str, max_iter: int) -> Run:
    """It ends when some medoids come again. Only the rule "average" is sure to lower the cost, so others can cycle."""
    xp, medoids = namespace(space.X), np.sort(start)
    seen: set[bytes] = set()
    known: dict[bytes, int] = {}  # the central row of each cluster of the last iteration
    labels, distances = assign(space, medoids)
    for _ in track(range(max_iter)):
        seen.add(medoids.tobytes())
        last, known = known, {}
        for members in _clusters(to_numpy(labels), distances, medoids):
            if (key := members.tobytes()) not in last:
                rows = like(members, space.X)
                own = None if weight is None else xp.take(weight, rows)
                last[key] = int(members[central_row(space.subset(rows), own, rule) if len(members) > 1 else 0])
            known[key] = last[key]
        before, medoids = medoids, np.array(sorted(known.values()), medoids.dtype)
        if not np.array_equal(medoids, before):
            labels, distances = assign(space, medoids)
        if medoids.tobytes() in seen:
            break
    return Run(medoids, weighted_total(distances, weight), len(seen))
