"""The traps that every estimator with centres must pass, on every back end."""

from functools import partial

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from gpuclust import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans
from gpuclust import _primitives as primitives
from tests.reference import data
from tests.reference.data import FAR_GRIDS

KINDS = {
    "macqueen": partial(KMeans, algorithm="macqueen"),
    "k-means||": partial(KMeans, init="k-means||"),
    "mini-batch": partial(MiniBatchKMeans, max_iter=3),
    "bisecting": partial(BisectingKMeans, init="k-means++"),
    "medians": KMedians,
}
pytestmark = pytest.mark.parametrize("kind", KINDS)


def fit(backend, kind, rows, k, dtype=np.float64, weight=None):
    model = KINDS[kind](k, random_state=0, device=backend.device)
    return model.fit(backend.rows(rows, dtype), sample_weight=backend.array(weight))


def test_float32_far_from_the_origin_with_an_outlier(backend, kind):
    rows = [*FAR_GRIDS.tolist(), [1e15, 1e15]]
    model = fit(backend, kind, rows, 3, np.float32)
    assert data.partition(backend.host(model.labels_)) == data.partition([0] * 25 + [1] * 25 + [2])
    assert model.inertia_ == (120 if kind == "medians" else 200)
    assert backend.host(model.cluster_centers_).dtype == np.float32
    assert backend.host(model.predict(backend.rows(rows))).tolist() == backend.host(model.labels_).tolist()


def test_tight_clusters_far_from_each_other(backend, kind):
    rows = [center + offset for center in (-512, 512) for offset in (-1 / 64, 1 / 64)]
    assert fit(backend, kind, rows, 2, np.float32).inertia_ == (4 / 64 if kind == "medians" else 4 / 4096)


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_units_and_back_ends_change_nothing(backend, kind, unit):
    rows, weight = data.awkward("plain", 50, 3, np.float32), np.linspace(0, 3, 50)
    scaled = fit(backend, kind, rows * unit, 4, np.float32, weight)
    with primitives.force("portable"):
        plain = KINDS[kind](4, random_state=0, device="cpu").fit(rows, sample_weight=weight)
    np.testing.assert_array_equal(backend.host(scaled.labels_), plain.labels_, strict=True)
    np.testing.assert_array_equal(backend.host(scaled.cluster_centers_), plain.cluster_centers_ * unit, strict=True)
    assert scaled.inertia_ == plain.inertia_ * unit ** (1 if kind == "medians" else 2)


def test_more_centres_than_distinct_rows(backend, kind):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)") as caught:
        model = fit(backend, kind, [3, 3, 3, 8, 8, 15], 5)
    assert caught[0].filename == __file__
    assert (model.inertia_, model.cluster_centers_.shape) == (0, (5, 1))
    assert getattr(model, "n_iter_", 0) <= 4


def test_a_row_of_weight_zero_is_absent(backend, kind):
    model = fit(backend, kind, [0, 2, 10, 12, 900], 2, weight=[1, 1, 1, 1, 0])
    assert sorted(backend.host(model.cluster_centers_).tolist()) == [[1], [11]]
    assert data.partition(backend.host(model.labels_)) == data.partition([0, 0, 1, 1, 1])


def test_weights_count_in_the_cost(backend, kind):
    model, cost = fit(backend, kind, [0, 4], 1, weight=[9, 3]), 12 if kind == "medians" else 36
    assert (model.inertia_, model.score(backend.rows([0, 4]), sample_weight=backend.array([9, 3]))) == (cost, -cost)


def test_subnormal_float32_values_are_not_flushed(engine, kind):
    tiny = 2.0**-140
    model = fit(engine, kind, np.array([1, 3, 10, 12]) * tiny, 2, np.float32)
    assert sorted(engine.host(model.cluster_centers_).astype(float).ravel() / tiny) == [2, 11]
