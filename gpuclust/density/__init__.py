"""Density-based clustering."""

from ._dbscan import DBSCAN

__all__ = ["DBSCAN"]
