"""Data for the commands that need no file."""

from __future__ import annotations

import numpy as np


def blobs(n_rows: int, n_features: int, k: int, seed: int) -> np.ndarray:
    """Unit normal blobs, in float32, around k centres that are drawn some ten units apart."""
    random = np.random.default_rng(seed)
    centers = random.normal(scale=10 / np.sqrt(n_features), size=(k, n_features)).astype(np.float32)
    X = random.standard_normal((n_rows, n_features), np.float32)
    X += centers[random.integers(k, size=n_rows)]
    return X


def islands() -> np.ndarray:
    """1,000 points in the plane: four round groups, and 40 strays between them."""
    random = np.random.default_rng(0)
    centers = np.repeat([[0, 0], [10, 1], [2, 11], [12, 12]], 240, axis=0)
    return np.vstack([random.normal(centers), random.uniform(-5, 17, (40, 2))])
