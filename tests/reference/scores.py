"""The scores by their definitions, in rational numbers, and in 60 digits where they take a root or a logarithm."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np


def _rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, np.float64))


def _squared(a, b):
    return ((a - b) ** 2).sum(axis=-1)


def _root(value):
    with localcontext(prec=60):
        return Fraction((Decimal(value.numerator) / value.denominator).sqrt())


def internal(X, labels, weight=None):
    """The scores from distances to means, by name. Two of them exist only without weights."""
    X, labels, w = _rational(X), np.asarray(labels), _rational(np.ones(len(X)) if weight is None else weight)
    members = [np.flatnonzero((labels == label) & (w > 0)) for label in np.unique(labels[w > 0])]
    means = [w[rows] @ X[rows] / w[rows].sum() for rows in members]
    squares = [_squared(X[rows], mean) for rows, mean in zip(members, means, strict=True)]
    within = sum(w[rows] @ part for rows, part in zip(members, squares, strict=True))
    losses = [w[rows] @ list(map(_root, part)) for rows, part in zip(members, squares, strict=True)]
    scores = {"wcss": float(within), "partition_loss": float(sum(losses))}
    n, k = len(X), len(members)
    if weight is None and 1 < k < n:
        between = _squared(X, X.sum(axis=0) / n).sum() - within
        scores["calinski_harabasz_score"] = float(between / (k - 1) / (within / (n - k))) if within else 1.0
        spreads = [loss / len(rows) for loss, rows in zip(losses, members, strict=True)]

        def ratio(i, j):
            gap = _root(_squared(means[i], means[j]))
            return float((spreads[i] + spreads[j]) / gap) if gap else math.inf

        scores["davies_bouldin_score"] = math.fsum(max(ratio(i, j) for j in range(k) if j != i) for i in range(k)) / k
    return scores


def cells_of(labels_true, labels_pred):
    return Counter(zip(np.asarray(labels_true).tolist(), np.asarray(labels_pred).tolist(), strict=True))


def external(cells, average_method="arithmetic"):
    """The scores from whole counts by (class, cluster), by name."""
    n, classes, clusters, best_f, largest = sum(cells.values()), Counter(), Counter(), Counter(), Counter()
    for (a, b), count in cells.items():
        classes[a] += count
        clusters[b] += count
    for (a, b), count in cells.items():
        precision, recall = Fraction(count, clusters[b]), Fraction(count, classes[a])
        best_f[a], largest[b] = max(best_f[a], 2 / (1 / precision + 1 / recall)), max(largest[b], count)
    tables = classes, clusters, cells
    with localcontext(prec=60):
        u, v, joint = (
            sum(times * (Decimal(n) / size).ln() * size / n for size, times in Counter(table.values()).items())
            for table in tables
        )
        shared = u + v - joint
        average = {"min": min(u, v), "max": max(u, v), "arithmetic": (u + v) / 2, "geometric": (u * v).sqrt()}
        normalized = shared / average[average_method] if u and v else u == v
    in_class, in_cluster, both = (sum(math.comb(size, 2) for size in table.values()) for table in tables)
    expected, most = Fraction(in_class * in_cluster, math.comb(n, 2) or 1), Fraction(in_class + in_cluster, 2)
    return {
        "mutual_info_score": float(shared),
        "normalized_mutual_info_score": float(normalized),
        "adjusted_rand_score": float((both - expected) / (most - expected)) if most != expected else 1.0,
        "f_measure_score": float(sum(best_f[a] * size for a, size in classes.items()) / n),
        "purity_score": sum(largest.values()) / n,
    }
