"""scikit-learn's estimator protocol."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn.cluster
import sklearn.metrics
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuclust
from gpuclust import DBSCAN, BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, RelationalKMeans
from tests.reference import data, naive

# test_whole_weights_equal_repeated_rows stands in for these, from a fixed start.
RANDOM_START = "the check shuffles the weighted rows, so a random start draws other rows"
WEIGHTS_AS_REPEATS = {f"check_sample_weight_equivalence_on_{kind}_data": RANDOM_START for kind in ("dense", "sparse")}
# tests/kmeans/test_relational.py stands in for these.
NOT_A_TABLE = dict.fromkeys(
    ["check_clustering", "check_estimators_nan_inf"], "the check passes features, and not a table of distances"
)
SEEDED = [KMeans(2), MiniBatchKMeans(2), BisectingKMeans(2), KMedians(2), RelationalKMeans(2)]
VARIANTS = [KMeans(2, algorithm="macqueen"), KMeans(2, init="k-means||"), DBSCAN(merge="overlap", metric="manhattan")]


def expected_failures(estimator):
    failures = WEIGHTS_AS_REPEATS if "random_state" in estimator.get_params() else {}
    return failures | (NOT_A_TABLE if isinstance(estimator, RelationalKMeans) else {})


@parametrize_with_checks([*SEEDED, DBSCAN(), *VARIANTS], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        "KMeans",
        "MiniBatchKMeans",
        "BisectingKMeans",
        "DBSCAN",
        "kmeans_plusplus",
        "silhouette_score",
        "silhouette_samples",
    ],
)
def test_parameters_and_defaults_are_those_of_scikit_learn(name):
    modules = (gpuclust.metrics, sklearn.metrics) if "silhouette" in name else (gpuclust, sklearn.cluster)
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in modules)
    for parameter in theirs.values():
        assert (ours[parameter.name].default, ours[parameter.name].kind) == (parameter.default, parameter.kind)


def test_pipelines_and_searches():
    X = data.awkward("plain", 120, 3)
    ours, theirs = (make_pipeline(StandardScaler(), kind(0.4)) for kind in (DBSCAN, sklearn.cluster.DBSCAN))
    np.testing.assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert GridSearchCV(KMeans(random_state=0), {"n_clusters": [1, 5]}, cv=2).fit(X).best_params_ == {"n_clusters": 5}


@pytest.mark.parametrize("model", [*SEEDED, DBSCAN(1.5)], ids=repr)
def test_a_pickle_holds_numpy_arrays_alone(backend, model):
    X = data.awkward("plain", 60, 2)
    X = naive.distances(X, X) if isinstance(model, RelationalKMeans) else X
    model = sklearn.clone(model).set_params(device="auto").fit(backend.array(X))
    assert type(model.labels_) is type(backend.array(X))
    assert model.device_ == ("cuda:0" if backend.on_gpu else "cpu")
    saved = pickle.dumps(model)
    assert b"cupy" not in saved
    assert b"array_api_strict" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), backend.host(model.labels_))


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans, KMedians, DBSCAN])
def test_a_failed_fit_keeps_the_earlier_model(kind):
    X = data.awkward("plain", 30, 2)
    with pytest.raises(NotFittedError):
        kind().predict(X)
    model = kind().fit(X)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(np.ones((30, 5)), sample_weight=[1, 2])
    assert pickle.dumps(model) == before
