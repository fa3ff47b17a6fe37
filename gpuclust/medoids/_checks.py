"""What medoids ask of their input, beyond what every method does."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import is_foreign, to_numpy
from .._estimator import Job, check_choice, check_symmetric
from .._primitives import Kind, Metric
from .._rows import Weighted, weigh

INITS = "k-medoids++", "build", "random"
_MEANLESS = Kind.PRECOMPUTED, Kind.HAVERSINE, Kind.HAMMING, Kind.JACCARD


def check_rule(rule: Any, metric: Metric) -> str:
    rule = check_choice("rule", rule, ("average", "minimax", "nearest_mean"))
    if rule == "nearest_mean" and metric.kind in _MEANLESS:
        raise ValueError(
            f"rule='nearest_mean' needs a mean of the rows, which metric={metric.kind.name.lower()!r} does not have; "
            "use rule='average'"
        )
    return str(rule)


def check_dense(X: Any, metric: Metric) -> None:
    if metric.kind == Kind.PRECOMPUTED and sparse.issparse(X):
        raise ValueError("medoids need every distance, so a precomputed table must be dense, not sparse")


def checked_rows(job: Job, metric: Metric, sample_weight: Any) -> Weighted:
    """The rows that count."""
    (n, d), is_table = job.X.shape, metric.kind == Kind.PRECOMPUTED
    if is_table:
        check_symmetric(job.X, job.extent)
    if metric.kind == Kind.MINKOWSKI and math.log2(d) / metric.p + math.log2(n * max(job.extent.largest, 1)) > 1018:
        raise ValueError(f"p={metric.p} is too small for {d} features: sums of distances could overflow float64")
    return weigh(job.X, job.weights(sample_weight), is_table)


def check_init(init: Any, k: int, names: tuple[str, ...] = INITS) -> str | np.ndarray:
    if isinstance(init, str):
        return check_choice("init", init, names)
    rows = to_numpy(init) if is_foreign(init) else np.asarray(init, object)
    if rows.shape != (k,) or not all(
        isinstance(row, int | np.integer) and not isinstance(row, bool) for row in rows.tolist()
    ):
        raise ValueError(f"init must be one of {', '.join(map(repr, names))}, or {k} integer row indices, not {init!r}")
    if len(set(rows.tolist())) < k:
        raise ValueError(f"init must name different rows, not {init!r}")
    return rows


def given_rows(rows: np.ndarray, data: Weighted, n: int) -> np.ndarray:
    """The places in `data` of some of the input's `n` rows."""
    if outside := [row for row in rows.tolist() if not 0 <= row < n]:
        raise ValueError(f"init names row {outside[0]}, but X has rows 0 to {n - 1}")
    rows = rows.astype(np.int64)
    if data.kept is None:
        return rows
    kept = to_numpy(data.kept)
    if len(absent := rows[~np.isin(rows, kept)]):
        raise ValueError(f"init names row {absent[0]}, but a row whose sample_weight is zero cannot be a medoid")
    return np.searchsorted(kept, rows)
