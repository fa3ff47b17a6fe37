"""The k-means family."""

from ._bisecting import BisectingKMeans
from ._kmeans import KMeans
from ._kmedians import KMedians
from ._minibatch import MiniBatchKMeans
from ._relational import RelationalKMeans
from ._seeding import kmeans_plusplus

__all__ = ["BisectingKMeans", "KMeans", "KMedians", "MiniBatchKMeans", "RelationalKMeans", "kmeans_plusplus"]
