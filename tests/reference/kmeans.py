"""The relatives of k-means, from their definitions."""

import math

import numpy as np

from .naive import distances, mean


def means(X, labels, k, weight):
    return np.array([mean(X[labels == j], weight[labels == j]) for j in range(k)])


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def spherical(X, start, weight):
    """Centres, labels and history. No cluster may become empty."""
    X, centers, labels, history = unit(X.astype(float)), unit(start.astype(float)), None, []
    while not np.array_equal(labels, labels := (X @ centers.T).argmax(axis=1)):
        centers = unit(means(X, labels, len(start), weight))
        history.append(math.fsum(weight * (1 - np.sum(X * centers[labels], axis=1))))
    return centers, labels, history


def macqueen(X, start, weight, on_sphere=False):
    """Labels and history, averaging afresh after every move."""
    X, start, place = (unit(X), unit(start), unit) if on_sphere else (X, start, np.asarray)
    labels, k, history, before = distances(X, start).argmin(axis=1), len(start), [], None
    while not np.array_equal(before, labels):
        before, centers = labels.copy(), place(means(X, labels, k, weight))
        history.append(math.fsum(weight * np.sum((X - centers[labels]) ** 2, axis=1)) / (1 + on_sphere))
        for i in range(len(X)):
            if (new := distances(X[i : i + 1], centers).argmin()) != labels[i]:
                labels[i] = new
                centers = place(means(X, labels, k, weight))
    return labels, history


def medians(X, start, counts):
    """Centres, labels and history, for whole weights. An empty cluster takes the farthest row."""
    centers, averaged, history = np.array(start, X.dtype), None, []
    while True:
        table = distances(X, centers, "manhattan")
        labels, least = table.argmin(axis=1), table.min(axis=1)
        empty = sorted(set(range(len(centers))) - set(labels.tolist()))
        far = [i for i in np.argsort(-least, kind="stable") if least[i] > 0][: len(empty)]
        if not far and np.array_equal(labels, averaged):
            return centers, labels, history
        labels[far], averaged = empty[: len(far)], labels
        for j in set(labels.tolist()):
            centers[j] = np.median(X[labels == j].repeat(counts[labels == j], axis=0).astype(float), axis=0)
        history.append(math.fsum(counts * distances(X, centers, "manhattan")[np.arange(len(X)), labels]))
