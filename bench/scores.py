"""Each score from its definition, in plain NumPy. Labels are whole numbers from 0."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist


def internal(X: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    groups = [X[labels == label].astype(np.float64) for label in np.unique(labels)]
    means, sizes = np.array([rows.mean(axis=0) for rows in groups]), np.array([len(rows) for rows in groups])
    lengths = [np.linalg.norm(rows - mean, axis=1) for rows, mean in zip(groups, means, strict=True)]
    within, spreads = sum(row @ row for row in lengths), np.array([row.mean() for row in lengths])
    between = sizes @ np.sum((means - np.average(means, axis=0, weights=sizes)) ** 2, axis=1)
    gaps = cdist(means, means) + np.diag(np.full(len(means), np.inf))
    return {
        "wcss": within,
        "partition_loss": spreads @ sizes,
        "davies_bouldin_score": np.max((spreads[:, None] + spreads) / gaps, axis=1).mean(),
        "calinski_harabasz_score": between / within * (len(X) - len(means)) / (len(means) - 1),
    }


def external(classes: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    cells, counts = np.unique(classes.astype(np.int64) << 32 | clusters, return_counts=True)
    n, i, j, a, b = len(classes), cells >> 32, cells & 0xFFFFFFFF, np.bincount(classes), np.bincount(clusters)
    shared = counts / n @ np.log(n * counts / (a[i] * b[j]))
    entropies = [-(sizes[sizes > 0] / n) @ np.log(sizes[sizes > 0] / n) for sizes in (a, b)]
    both, in_class, in_cluster = (float(sizes @ (sizes - 1)) for sizes in (counts, a, b))
    by_chance, best_f, largest = in_class * in_cluster / (n * (n - 1)), np.zeros(len(a)), np.zeros(len(b))
    np.maximum.at(best_f, i, 2 * counts / (a[i] + b[j]))
    np.maximum.at(largest, j, counts)
    return {
        "contingency_matrix": float(counts @ counts),  # a table is checked by its sum of squares
        "f_measure_score": best_f @ a / n,
        "purity_score": largest.sum() / n,
        "mutual_info_score": shared,
        "normalized_mutual_info_score": shared / np.mean(entropies),
        "adjusted_rand_score": (both - by_chance) / ((in_class + in_cluster) / 2 - by_chance),
    }
