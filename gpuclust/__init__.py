"""Fast, exact clustering on NVIDIA GPUs and on the CPU, with the same answer on both."""

from . import metrics
from .density import DBSCAN
from .kmeans import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, RelationalKMeans, kmeans_plusplus

__version__ = "0.1.0"
__all__ = [
    "DBSCAN",
    "BisectingKMeans",
    "KMeans",
    "KMedians",
    "MiniBatchKMeans",
    "RelationalKMeans",
    "kmeans_plusplus",
    "metrics",
]
