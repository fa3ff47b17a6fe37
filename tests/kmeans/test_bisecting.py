"""BisectingKMeans."""

import numpy as np
import pytest
import sklearn.cluster

from gpuclust import BisectingKMeans
from tests.reference import data


@pytest.mark.parametrize(
    ("rows", "labels", "inertia"),
    [
        ([2, 4, 18, 24, 25, 27], [0, 0, 1, 2, 2, 2], 20 / 3),
        ([1, 2, 3, 10, 11, 12, 30, 31], [0, 0, 0, 1, 1, 1, 2, 2], 4.5),
        ([0, 0, 0, 0, 0, 0, 50, 60], [0, 0, 0, 0, 0, 0, 1, 2], 0),  # the largest cluster cannot be split
    ],
)
def test_worked_examples(backend, rows, labels, inertia):
    options = {"bisecting_strategy": "largest_cluster", "n_init": 8, "random_state": 0, "device": backend.device}
    model = BisectingKMeans(3, **options).fit(backend.rows(rows))
    assert data.partition(backend.host(model.labels_)) == data.partition(labels)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-14, abs=0)


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize("init", ["random", "k-means++"])
@pytest.mark.parametrize("seed", range(3))
def test_one_seed_gives_the_result_of_scikit_learn(seed, init, strategy):
    X, new = np.split(data.awkward("plain", 401, 4, seed=seed), [301])
    options = {"init": init, "random_state": seed, "tol": 0, "n_init": 2, "bisecting_strategy": strategy}
    ours, theirs = BisectingKMeans(7, **options).fit(X), sklearn.cluster.BisectingKMeans(7, **options).fit(X)
    assert data.partition(ours.labels_) == data.partition(theirs.labels_)
    assert data.partition(ours.predict(new)) == data.partition(theirs.predict(new))
    assert (ours.inertia_, ours.score(new)) == pytest.approx((theirs.inertia_, theirs.score(new)), rel=1e-12)
    assert ours.inertia_ == pytest.approx(np.sum((X - ours.cluster_centers_[ours.labels_]) ** 2), rel=1e-12)


def test_weights_choose_the_largest_cluster():
    model = BisectingKMeans(3, bisecting_strategy="largest_cluster", init="k-means++", random_state=0)
    labels = model.fit_predict([[0], [1], [2], [100], [101]], sample_weight=[1, 1, 1, 2, 2])
    assert data.partition(labels) == data.partition([0, 0, 0, 1, 2])


def test_a_cluster_for_each_row():
    X = 3.0 ** np.arange(-40, 40)[:, None]  # a deep, lopsided tree
    model = BisectingKMeans(80, random_state=0).fit(X)
    np.testing.assert_array_equal(model.cluster_centers_[model.labels_], X)
    np.testing.assert_array_equal(model.predict(X[:3]), model.labels_[:3])


@pytest.mark.parametrize(
    ("options", "message"), [({"init": [[0], [1]]}, "init"), ({"bisecting_strategy": "x"}, "strategy")]
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        BisectingKMeans(2, **options).fit([[0], [1]])
