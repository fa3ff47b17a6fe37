"""gpuclust, through its public names. For the GPU, the data are there already."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..case import Case
from ..workloads import ITERATIONS, MIN_SAMPLES, ONE_PASS
from .run import Run, read_centers, read_dbscan, read_kmeans, read_seeds, read_widths, scored


def _place(array: np.ndarray, device: str) -> Any:
    if device == "cpu":
        return array
    import cupy

    return cupy.asarray(array)


def kmeans(case: Case, device: str) -> Run:
    from gpuclust import KMeans

    X, start = _place(case.X, device), _place(case.start, device)
    return Run(lambda: KMeans(case.k, init=start, max_iter=ITERATIONS, tol=0, device=device).fit(X), read_kmeans)


def seeding(case: Case, device: str) -> Run:
    from gpuclust import kmeans_plusplus

    X = _place(case.X, device)
    return Run(lambda: kmeans_plusplus(X, case.k, random_state=0, device=device), read_seeds)


def minibatch(case: Case, device: str) -> Run:
    from gpuclust import MiniBatchKMeans

    X = _place(case.X, device)
    return Run(lambda: MiniBatchKMeans(case.k, init=case.start, device=device, **ONE_PASS).fit(X), read_centers)


def bisecting(case: Case, device: str) -> Run:
    from gpuclust import BisectingKMeans

    X = _place(case.X, device)
    return Run(lambda: BisectingKMeans(case.k, random_state=0, device=device).fit(X), read_centers)


def fasterpam(case: Case, device: str) -> Run:
    from gpuclust import KMedoids

    X = _place(case.X, device)
    return Run(lambda: KMedoids(case.k, random_state=0, device=device).fit(X), read_kmeans)


def clara(case: Case, device: str) -> Run:
    from gpuclust import CLARA

    X = _place(case.X, device)
    return Run(lambda: CLARA(case.k, random_state=0, device=device).fit(X), read_centers)


def score(name: str, case: Case) -> Run:
    from gpuclust import metrics

    return scored(getattr(metrics, name), case)


def dbscan(case: Case, device: str) -> Run:
    from gpuclust import DBSCAN

    X = _place(case.X, device)
    return Run(lambda: DBSCAN(case.eps, min_samples=MIN_SAMPLES, device=device).fit(X), read_dbscan)


def silhouette(case: Case, device: str) -> Run:
    from gpuclust.metrics import silhouette_samples

    X, labels = _place(case.X, device), _place(case.labels, device)
    return Run(lambda: silhouette_samples(X, labels, device=device), read_widths)


def portable(entry: Callable[[Case], Run], case: Case) -> Run:
    """One of the above on the array API code, with no kernel of ours."""
    from gpuclust._primitives import force

    run = entry(case)

    def work() -> Any:
        with force("portable"):
            return run.work()

    return Run(work, run.answer)
