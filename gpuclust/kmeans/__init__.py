"""The k-means family."""

from ._kmeans import KMeans
from ._seeding import kmeans_plusplus

__all__ = ["KMeans", "kmeans_plusplus"]
