"""Rows drawn as starting centres."""

from __future__ import annotations

import math

import numpy as np

from .._arrays import Array, like, namespace, to_numpy
from .._primitives import Potential
from .._progress import track
from .weights import Weighted


def default_trials(k: int) -> int:
    return 2 + int(math.log(k))


def plusplus_rows(potential: Potential, X: Array, k: int, trials: int, random: np.random.RandomState) -> Array:
    """Greedy k-means++: draw `trials` rows by cost, keep the one that lowers the total most, and repeat.

    Rows repeat only once no cost is left.
    """
    uniforms = like(random.random_sample(1 + (k - 1) * trials), X)
    chosen = [potential.add_best(potential.draw(uniforms[:1]))]
    for start in track(range(1, uniforms.shape[0], trials)):
        chosen.append(potential.add_best(potential.draw(uniforms[start : start + trials])))
    return namespace(uniforms).concat(chosen)


def random_rows(data: Weighted, k: int, random: np.random.RandomState) -> Array:
    """Different rows, drawn by weight. They repeat only if too few rows have any."""
    n = data.X.shape[0]
    weight = np.ones(n) if data.weight is None else to_numpy(data.weight)
    return like(np.resize(random.choice(n, size=min(k, n), replace=False, p=weight / weight.sum()), k), data.X)
