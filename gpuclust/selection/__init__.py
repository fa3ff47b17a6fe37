"""Choosing k and eps, and judging restarts."""

from ._choose_eps import choose_eps
from ._choose_k import choose_k
from ._restarts import restart_report

__all__ = ["choose_eps", "choose_k", "restart_report"]
