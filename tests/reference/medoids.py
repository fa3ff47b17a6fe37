"""The medoid methods, one try at a time on a whole table, with rational costs."""

from fractions import Fraction

import numpy as np

from . import naive


def total(distances, weight):
    """Each term is rounded to float64, and their sum is not."""
    ratios = map(float.as_integer_ratio, (distances * weight).tolist())
    return Fraction(sum(top << 1075 - bottom.bit_length() for top, bottom in ratios), 2**1074)


def cost(table, medoids, weight):
    return total(table[:, medoids].min(axis=1), weight)


def distinct(X):
    return [i for i in range(len(X)) if not (X[:i] == X[i]).all(axis=1).any()]


def swapped(medoids, slot, row):
    return [*medoids[:slot], row, *medoids[slot + 1 :]]


def best_slot(table, medoids, row, weight):
    return min((cost(table, swapped(medoids, slot, row), weight), row, slot) for slot in range(len(medoids)))


def build(table, k, weight):
    medoids = []
    for _ in range(k):
        medoids.append(min((cost(table, [*medoids, i], weight), i) for i in range(len(table)) if i not in medoids)[1])
    return medoids


def pam(table, medoids, weight):
    while True:
        least, row, slot = min(best_slot(table, medoids, i, weight) for i in range(len(table)))
        if least >= cost(table, medoids, weight):
            return medoids
        medoids = swapped(medoids, slot, row)


def fasterpam(table, medoids, order, weight):
    while True:
        before = medoids
        for row in order:
            least, _, slot = best_slot(table, medoids, row, weight)
            medoids = swapped(medoids, slot, row) if least < cost(table, medoids, weight) else medoids
        if medoids is before:
            return medoids


def clarans(table, medoids, others, max_neighbors, random, weight):
    failures, others = 0, list(others)
    while failures < max_neighbors:
        pick, slot = divmod(int(random.random_sample() * (len(others) * len(medoids))), len(medoids))
        trial, failures = swapped(medoids, slot, others[pick]), failures + 1
        if cost(table, trial, weight) < cost(table, medoids, weight):
            medoids, others[pick], failures = trial, medoids[slot], 0
    return medoids


def central(X, table, rule, weight):
    if rule == "nearest_mean":
        return int(naive.distances(X, [naive.mean(X, weight)]).argmin())
    scores = [total(row, weight) if rule == "average" else row.max() for row in table]
    return scores.index(min(scores))


def alternate(X, table, medoids, rule, weight):
    """For medoids that differ from each other."""
    seen, medoids = [], sorted(medoids)
    while medoids not in seen:
        seen.append(medoids)
        labels = table[:, medoids].argmin(axis=1)
        clusters = [np.flatnonzero(labels == j) for j in range(len(medoids))]
        medoids = sorted(int(c[central(X[c], table[np.ix_(c, c)], rule, weight[c])]) for c in clusters)
    return medoids
