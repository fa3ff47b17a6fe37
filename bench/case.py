"""One row's inputs and right answers, made once and then loaded by each contestant's process."""

from __future__ import annotations

import hashlib
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from . import reference, scores
from .data import Blobs, Documents, Labelings
from .workloads import INTERNAL_SCORES, MIN_SAMPLES, SCORES, Row

CACHE = Path(__file__).parents[1] / "build" / "bench" / "references"


class Case(NamedTuple):
    X: Any  # NumPy's, or SciPy's sparse rows
    k: int
    eps: float
    start: np.ndarray  # k-means' first centres
    labels: np.ndarray  # those that a score is for

    def head(self, n: int) -> Case:
        return self._replace(X=self.X[:n], labels=self.labels[:n])


class Answer(NamedTuple):
    """What a contestant found, on the host. Each job fills the fields that it has."""

    labels: Any = None
    centers: Any = None
    iterations: int | None = None
    core: Any = None  # indices of the core rows
    widths: Any = None  # each row's silhouette
    score: float | None = None


def save(row: Row, folder: Path, checked: bool) -> None:
    X, labels = row.data.labelled() if isinstance(row.data, Blobs | Labelings) else (row.data.make(), np.empty(0))
    X = X.astype(np.float32, copy=False) if row.on_gpu else X
    if sparse.issparse(X):
        sparse.save_npz(folder / "X.npz", X, compressed=False)
    else:
        np.save(folder / "X.npy", X)
    np.save(folder / "labels.npy", labels)
    if checked:
        np.savez(folder / "truth.npz", **truth(row, X, labels))


def truth(row: Row, X: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """What can be known before any contestant runs. For k-means that is nothing."""
    if row.job == "dbscan":
        return _dbscan_truth(X, row.eps, arrays(row))
    if row.job in SCORES:
        return scores.internal(X, labels) if row.job in INTERNAL_SCORES else scores.external(X[:, 0], labels)
    return reference.silhouette(X, labels) if row.job == "silhouette" else {}


def arrays(row: Row) -> Any:
    """The library for the reference: the GPU rows are too large for NumPy."""
    return import_module("cupy") if row.on_gpu else np


def load(row: Row, folder: Path) -> Case:
    is_sparse = isinstance(row.data, Documents)
    X = sparse.load_npz(folder / "X.npz") if is_sparse else np.load(folder / "X.npy")
    start = X[np.random.default_rng(1).choice(X.shape[0], row.data.k, replace=False)]
    return Case(X, row.data.k, row.eps, start.toarray() if is_sparse else start, np.load(folder / "labels.npy"))


def _dbscan_truth(X: np.ndarray, eps: float, xp: Any) -> dict[str, Any]:
    """The reference can take longer than all the contestants, so a slow one is kept for the next run."""
    if X.size < 100_000:
        return reference.dbscan(X, eps, MIN_SAMPLES, xp)
    recipe = repr((X.shape, eps, MIN_SAMPLES)).encode() + Path(reference.__file__).read_bytes()
    path = CACHE / f"{hashlib.sha256(X.tobytes() + recipe).hexdigest()[:16]}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(draft := path.with_suffix(".draft.npz"), **reference.dbscan(X, eps, MIN_SAMPLES, xp))
        draft.replace(path)
    return dict(np.load(path))
