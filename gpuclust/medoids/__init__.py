"""Methods whose centres are rows of the data, and which need only distances."""

from ._clara import CLARA
from ._clarans import CLARANS
from ._kmedoids import KMedoids
from ._medoid import medoid

__all__ = ["CLARA", "CLARANS", "KMedoids", "medoid"]
