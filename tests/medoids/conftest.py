import pytest

from gpuclust.medoids import _points


@pytest.fixture
def unstored(monkeypatch):
    """Small input takes the path of large input, which computes its distances as it needs them."""
    monkeypatch.setattr(_points, "STORED_ROWS", 0)
