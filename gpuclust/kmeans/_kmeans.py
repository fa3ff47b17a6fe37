"""The KMeans estimator."""

from __future__ import annotations

import warnings
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from .. import _primitives as primitives
from .._arrays import Array, namespace, to_numpy
from .._estimator import Clusterer, Job, check_choice, check_enough_rows, check_integer, check_real, open_job, random_source
from .._primitives import COUNTS, EUCLIDEAN, Scales, scale_for
from .._progress import stage
from .._rows import Chunk, Rows, Weighted, default_trials, random_rows, weigh
from ._lloyd import Lloyd, Run, cost
from ._seeding import greedy_rows

_TYPICAL_ITERATIONS = 30


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """k-means by Lloyd's algorithm (Lloyd 1982), with every label the exact nearest centre.

    An iteration takes O(n d k) time. Memory is O(n d + k d).

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", array-like of shape (n_clusters, n_features), or callable
        A callable is called as `init(X, n_clusters, random_state=...)`, and returns centres.
    n_init : int or "auto"
        Runs from different starts; the lowest inertia wins. "auto" is 10 for "random" or a callable, else 1.
    max_iter : int
    tol : float
        Stop when the centres' squared moves add up to at most `tol` times the mean variance of a feature.
        That variance counts for at most 100 times the one within clusters, so an outlier cannot end a run.
    verbose : int
        1 shows progress bars.
    random_state : int, RandomState, Generator or None
    copy_x : bool
        Accepted for scikit-learn's sake. X is never modified.
    algorithm : {"lloyd", "elkan"}
        Both give the same answer, and run the same code.
    device : {"auto", "cpu", "cuda", "cuda:N"}

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        float32 for float32 input, and otherwise float64.
    labels_ : array of shape (n_samples,)
        Each row's nearest centre; the lowest index wins a tie.
    inertia_ : float
        The weighted sum of squared distances to those centres.
    inertia_history_ : NumPy array
        The cost after each update, for the partition that was averaged.
    n_iter_ : int
        The updates, plus one if the run ended by finding no label to change.
    device_ : str
        Where the fit ran: "cpu" or "cuda:N".
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from gpuclust import KMeans
    >>> model = KMeans(2, init=[[1], [2]]).fit([[1], [2], [3], [10], [11], [12]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[2.0], [11.0]], 4.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. A row of weight zero gets a label, but has no other effect."""
        k, max_iter = check_integer("n_clusters", self.n_clusters, 1), check_integer("max_iter", self.max_iter, 1)
        tol, n_init = check_real("tol", self.tol, allow_zero=True), self._count_runs()
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        random, passes = random_source(self.random_state), n_init * min(max_iter, _TYPICAL_ITERATIONS)
        with open_job(X, self.device, lambda n, d: n * d * k * passes, estimator=self) as job:
            check_enough_rows(job.X.shape[0], k)
            data = weigh(job.X, job.weights(sample_weight))
            best, lloyd = None, None
            for number in range(1, n_init + 1):
                with stage(f"start {number} of {n_init}", self.verbose):
                    start = self._start(job, data, k, random)
                with stage(f"iterations {number} of {n_init}", self.verbose):
                    lloyd = lloyd or Lloyd(
                        Rows([Chunk(data.X, data.weight)]), k, _scales(job, data), job.single, max_iter, tol
                    )
                    run = lloyd.run(start)
                best = run if best is None or run.inertia < best.inertia else best
            assert best is not None
            self._keep(job, data, best)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's nearest centre."""
        with self._open(X) as job:
            return job.give(primitives.nearest(job.X, self._centers(job)))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        with self._open(X) as job:
            return job.give(primitives.pairwise(job.X, self._centers(job), EUCLIDEAN, job.single))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, then give the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, then give `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres."""
        with self._open(X) as job:
            data, centers = weigh(job.X, job.weights(sample_weight)), self._centers(job)
            return -float(cost(data.X, data.weight, centers, primitives.nearest(data.X, centers))) * data.unit

    def _count_runs(self) -> int:
        named = isinstance(self.init, str) and check_choice("init", self.init, ("k-means++", "random"))
        if isinstance(self.n_init, str):
            check_choice("n_init", self.n_init, ("auto",))
            return 10 if named == "random" or callable(self.init) else 1
        n_init = check_integer("n_init", self.n_init, 1)
        if n_init > 1 and not named and not callable(self.init):
            message = f"Explicit initial center position passed: performing only one init instead of n_init={n_init}."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            return 1
        return n_init

    def _start(self, job: Job, data: Weighted, k: int, random: np.random.RandomState) -> Array:
        if isinstance(self.init, str):
            greedy = self.init == "k-means++"
            rows = greedy_rows(data, k, default_trials(k), random) if greedy else random_rows(data, k, random)
            return namespace(rows).take(data.X, rows, axis=0)
        given = (
            self.init(job.give_floats(namespace(data.X).asarray(data.X, copy=True)), k, random_state=random)
            if callable(self.init)
            else self.init
        )
        start = job.matrix(given, "init")
        if tuple(start.shape) != (k, data.X.shape[1]):
            wrong = (
                f"number of clusters {k}" if start.shape[0] != k else f"number of features of the data {job.X.shape[1]}"
            )
            raise ValueError(f"init: The shape of the initial centers {tuple(start.shape)} does not match the {wrong}.")
        if not job.single:
            return start
        with np.errstate(over="ignore"):
            return job.matrix(to_numpy(start).astype(np.float32), "init, rounded to X's float32,")

    def _keep(self, job: Job, data: Weighted, run: Run) -> None:
        if run.n_empty:
            found = f"Number of distinct clusters ({self.n_clusters - run.n_empty})"
            message = (
                f"{found} found smaller than n_clusters ({self.n_clusters}). Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.labels_ = job.give(run.labels if data.kept is None else primitives.nearest(job.X, run.centers))
        self.cluster_centers_ = job.give_floats(run.centers)
        self.inertia_ = run.inertia * data.unit
        self.inertia_history_ = np.array([value * data.unit for value in run.history])
        self.n_iter_ = run.n_iter

    def _open(self, X: Any) -> AbstractContextManager[Job]:
        return open_job(X, self.device, lambda n, d: n * d * self._n_features_out, estimator=self, fitting=False)

    def _centers(self, job: Job) -> Array:
        return job.matrix(self.cluster_centers_, "cluster_centers_")

    @property
    def _n_features_out(self) -> int:
        return int(self.cluster_centers_.shape[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _scales(job: Job, data: Weighted) -> Scales:
    xp = namespace(data.X)
    single = job.single or data.X.dtype == xp.float32
    if data.weight is None:
        return Scales(scale_for(job.extent, single), COUNTS)
    weights = primitives.extent(xp.reshape(data.weight, (-1, 1)))
    return Scales(scale_for(job.extent, single, weights), scale_for(weights))
