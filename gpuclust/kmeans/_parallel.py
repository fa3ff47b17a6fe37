"""k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii 2012): a start from a few passes over the rows."""

from __future__ import annotations

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array, dense_rows, like, namespace, take_rows, to_numpy
from .._primitives import Potential, Scales
from .._progress import track
from .._rows import Chunk, Rows, Weighted, default_trials, weigh
from ._form import Form
from ._lloyd import lloyd
from ._means import Means
from ._seeding import greedy_rows

_ROUNDS, _DRAWS_PER_CENTER = 5, 2
_REDUCING_ITERATIONS = 30


def parallel_start(data: Weighted, k: int, scales: Scales, random: np.random.RandomState) -> Array:
    """Draw candidates by cost, many at a time. Weigh each by the rows nearest to it, and cluster them."""
    rows, owners = _draw_candidates(data, k, random)
    sums = primitives.group_weights(owners, rows.shape[0], data.weight, scales.weights)
    few = weigh(take_rows(data.X, rows), primitives.to_float(sums, scales.weights)[0][:, 0])
    start = dense_rows(few.X, greedy_rows(few, k, default_trials(k), random))
    scales = few.scales(primitives.extent(few.X))
    clusters = Means(Rows([Chunk(few.X, few.weight)]), k, scales, Form(single=False), tol=0)
    return lloyd(clusters, start, _REDUCING_ITERATIONS).centers


def _draw_candidates(data: Weighted, k: int, random: np.random.RandomState) -> tuple[Array, Array]:
    """The candidates' rows, and each row's nearest candidate."""
    xp, potential = namespace(data.X), Potential(data.X, data.weight)
    chosen, owners = np.empty(0, np.int64), xp.zeros(data.X.shape[0], dtype=xp.int32)
    for number in track(range(_ROUNDS + k)):  # rounds past the fifth serve data whose cost lies in a few far rows
        if number and (not xp.any(potential.distances > 0) or (number > _ROUNDS and len(chosen) >= k)):
            break
        uniforms = like(random.random_sample(_DRAWS_PER_CENTER * k if number else 1), data.X)
        rows = np.unique(to_numpy(potential.draw(uniforms)))
        points = dense_rows(data.X, like(rows, data.X))
        nearest, distances = primitives.assign(data.X, points)
        owners = xp.where(distances < potential.distances, nearest + len(chosen), owners)
        potential.lower(distances)
        chosen = np.concatenate([chosen, rows])
    return like(chosen, data.X), owners
