"""Known results on public data."""

import json

import numpy as np
import pytest

from gpuclust import DBSCAN, KMeans


def read(folder, name, columns):
    table = pytest.importorskip("pandas").read_csv(folder / name)
    return table[columns].to_numpy(float), table


def case(folder, method, name):
    cases = json.loads((folder / "published.json").read_text(encoding="utf-8"))[method]["cases"]
    return next(entry for entry in cases if entry["data"] == name)


@pytest.mark.parametrize("name", ["s1.csv", "s3.csv", "a1.csv", "unbalance.csv", "ruspini.csv"])
def test_kmeans(engine, public_data, name):
    expected, (X, table) = case(public_data, "kmeans", name), read(public_data, name, ["x", "y"])
    if "label" in table:
        start = table.groupby("label")[["x", "y"]].mean().to_numpy()
        model = KMeans(expected["k"], init=start, tol=0).fit(engine.array(X))
        assert model.inertia_ == pytest.approx(expected["inertia"], rel=1e-10)
    if not engine.slow or "label" not in table:
        model = KMeans(expected["k"], n_init=5 if engine.slow else 30, random_state=0).fit(engine.array(X))
        assert model.inertia_ == pytest.approx(expected["inertia"], rel=1e-3)


@pytest.mark.parametrize("name", ["earthquakes_23k.csv.gz", "chameleon_t7_10k.csv.gz"])
def test_dbscan(tuned, public_data, name):
    expected = case(public_data, "dbscan", name)
    if "eps_km" in expected:
        X = np.radians(read(public_data, name, ["Latitude", "Longitude"])[0])
        model = DBSCAN(expected["eps_km"] / expected["earth_radius_km"], metric="haversine")
    else:
        X, model = read(public_data, name, ["x", "y"])[0], DBSCAN(expected["eps"])
    labels = tuned.host(model.set_params(min_samples=expected["min_samples"]).fit_predict(tuned.array(X)))
    found = {"clusters": labels.max() + 1, "noise": np.sum(labels < 0), "core": len(model.core_sample_indices_)}
    assert found == {key: expected[key] for key in found}
