"""Fast, exact clustering on NVIDIA GPUs and on the CPU, with the same answer on both."""

from . import metrics
from .density import DBSCAN
from .kmeans import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, RelationalKMeans, kmeans_plusplus
from .medoids import CLARA, CLARANS, KMedoids, medoid

__version__ = "0.1.0"
__all__ = [
    "CLARA",
    "CLARANS",
    "DBSCAN",
    "BisectingKMeans",
    "KMeans",
    "KMedians",
    "KMedoids",
    "MiniBatchKMeans",
    "RelationalKMeans",
    "kmeans_plusplus",
    "medoid",
    "metrics",
]
