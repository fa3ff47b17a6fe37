"""DBSCAN against the naive version and scikit-learn, on seeded data."""

import numpy as np
import pytest
import sklearn.cluster
from scipy import sparse

from gpuclust import DBSCAN
from tests.reference import data, naive


def check_fit(backend, X, table, eps, min_samples, weight=None, **options):
    model = DBSCAN(eps, min_samples=min_samples, device=backend.device, **options)
    model.fit(backend.array(X), sample_weight=backend.array(weight))
    labels, core = naive.dbscan(table, eps, min_samples, weight, model.merge)
    np.testing.assert_array_equal(backend.host(model.labels_), labels)
    np.testing.assert_array_equal(backend.host(model.core_sample_indices_), np.flatnonzero(core))
    np.testing.assert_array_equal(backend.host(model.point_types_), core.astype(int) + (labels >= 0))
    return model


@pytest.mark.parametrize("merge", ["core", "overlap"])
@pytest.mark.parametrize("d", [2, 6])
@pytest.mark.parametrize("kind", data.KINDS)
def test_fit_equals_the_naive_version(engine, kind, d, merge):
    X = data.awkward(kind, 130, d)
    table = naive.distances(X, X)
    check_fit(engine, X, table, data.radius_for(table, neighbors=4), 6, merge=merge)


@pytest.mark.parametrize("metric", data.METRICS)
def test_each_metric_fits_and_predicts(backend, metric):
    X, new = np.split(data.for_metric(metric, 110, 2 if metric == "haversine" else 5), [80])
    table = naive.distances(X, X, metric)
    eps = data.radius_for(table, metric, neighbors=3)
    model = check_fit(backend, X, table, eps, 5, metric=metric, p=3)
    labels, core = naive.dbscan(table, eps, 5)
    expected = [min(labels[core & near], default=-1) for near in naive.distances(new, X, metric) <= eps]
    assert backend.host(model.predict(backend.array(new))).tolist() == expected


@pytest.mark.parametrize("d", [2, 6])
@pytest.mark.parametrize("kind", ["whole", "tenths", "signed", "wide"])
def test_weights_are_summed_exactly(engine, kind, d):
    rng, X = np.random.default_rng(d), data.awkward("plain", 130, d)
    weight = {
        "whole": rng.integers(0, 3, len(X)),
        "tenths": rng.integers(0, 20, len(X)) / 10,
        "signed": rng.integers(-2, 5, len(X)),
        "wide": rng.choice([1e17, -1e17, 1e-17, 2, 3], len(X), p=[0.05, 0.05, 0.3, 0.3, 0.3]),
    }[kind]
    table = naive.distances(X, X)
    check_fit(engine, X, table, data.radius_for(table), 7, weight)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine"])
@pytest.mark.parametrize("weighted", [False, True])
def test_labels_equal_those_of_scikit_learn(metric, weighted):
    X = data.for_metric(metric, 500, 2 if metric == "haversine" else 3)
    weight = np.random.default_rng(0).integers(-1, 4, len(X)) if weighted else None
    options = {"eps": data.radius_for(naive.distances(X, X, metric)) * 1.001, "metric": metric, "min_samples": 7}
    options |= {"p": 3} if metric == "minkowski" else {}
    ours, theirs = (kind(**options).fit(X, sample_weight=weight) for kind in (DBSCAN, sklearn.cluster.DBSCAN))
    assert ours.labels_.max() > 1
    for name in "labels_", "core_sample_indices_", "components_":
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_a_dense_table(backend, dtype):
    X, new = np.split(data.awkward("ties", 90, 3), [70])
    table = naive.distances(X, X, "manhattan").astype(dtype)
    model = check_fit(backend, table, table, 2, 5, metric="precomputed")
    expected = DBSCAN(2, min_samples=5, metric="manhattan").fit(X).predict(new)
    found = model.predict(backend.array(naive.distances(new, X, "manhattan"), dtype))
    np.testing.assert_array_equal(backend.host(found), expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_table_that_is_not_symmetric_follows_scikit_learn(form, seed):
    table = np.random.default_rng(seed).random((60, 60)) * (1 - np.eye(60))
    ours = DBSCAN(0.025, min_samples=3, metric="precomputed").fit(form(table))
    theirs = sklearn.cluster.DBSCAN(0.025, min_samples=3, metric="precomputed").fit(table)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_a_stored_zero_is_an_edge(form, index):
    X = data.awkward("duplicates", 80, 2)
    table = naive.distances(X, X)
    eps = data.radius_for(table, neighbors=12)
    stored = (table <= 2 * eps) & ~np.eye(len(X), dtype=bool)
    graph = sparse.coo_array((table[stored], tuple(axis.astype(index) for axis in np.nonzero(stored))), table.shape)
    graph = graph.tobsr((1, 1)) if form == "bsr" else graph.asformat(form)
    model = DBSCAN(eps, min_samples=11, metric="precomputed").fit(graph)
    np.testing.assert_array_equal(model.labels_, naive.dbscan(table, eps, 11)[0])
    assert graph.nnz == stored.sum()
    np.testing.assert_array_equal(graph.toarray(), table * stored)
    np.testing.assert_array_equal(model.predict(graph), model.labels_)
