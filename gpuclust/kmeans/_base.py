"""What the estimators with centres share."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _primitives as primitives
from .._arrays import Array
from .._estimator import Clusterer, Job, open_job, warn_of_few_clusters
from .._primitives import EUCLIDEAN, Metric
from .._rows import Weighted, weigh, weighted_total
from ._form import Form
from ._lloyd import Run

TYPICAL_ITERATIONS = 30


class CenterClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    n_clusters: int
    device: str

    def predict(self, X: Any) -> Array:
        """Each row's cluster, by the rule that gave `labels_`."""
        with self._open(X) as job:
            return job.give(self._label(job, job.X))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        with self._open(X) as job:
            return job.give(primitives.pairwise(job.X, self._points(job), self._metric(), job.single))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, then give the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, then give each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted cost of the rows at their nearest centres, in the terms of `inertia_`."""
        with self._open(X) as job:
            data = weigh(job.X, job.weights(sample_weight))
            return -self._cost(job, data) * data.unit

    def _metric(self) -> Metric:
        return EUCLIDEAN

    def _label(self, job: Job, X: Array) -> Array:
        return primitives.nearest(X, self._points(job))

    def _cost(self, job: Job, data: Weighted) -> float:
        total = weighted_total(primitives.assign(data.X, self._points(job))[1], data.weight)
        return float(total) * Form.of(job, self._metric()).cost_unit

    def _points(self, job: Job) -> Array:
        return job.matrix(self.cluster_centers_, "cluster_centers_", self._metric())

    def _open(self, X: Any, passes: float | None = None, keep_sparse: bool = True) -> AbstractContextManager[Job]:
        """A job on the fitted centres or, given its `passes` over the rows and centres, a fit."""
        return open_job(
            X,
            self.device,
            lambda n, d: n * d * (self._n_features_out if passes is None else self.n_clusters * passes),
            metric=self._metric(),
            estimator=self,
            fitting=passes is not None,
            keep_sparse=keep_sparse and self._metric().sums_squares,
        )

    def _keep(self, job: Job, data: Weighted, run: Run) -> None:
        warn_of_few_clusters(self.n_clusters - run.n_empty, self.n_clusters, stacklevel=4)
        self.cluster_centers_ = job.give_floats(run.centers)
        self.labels_ = job.give(run.labels if data.kept is None else self._label(job, job.X))
        self.inertia_ = run.inertia * data.unit
        self.inertia_history_ = np.array([value * data.unit for value in run.history])
        self.n_iter_ = run.n_iter

    @property
    def _n_features_out(self) -> int:
        return int(self.cluster_centers_.shape[0])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
