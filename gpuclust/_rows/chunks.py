"""Where rows come from. Lloyd's driver sees its data only through this interface."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Generic, NamedTuple, TypeVar

from .._arrays import Array

T = TypeVar("T")
U = TypeVar("U")


class Chunk(NamedTuple):
    X: Array
    weight: Array | None


class Rows(Generic[T]):
    """Consecutive chunks of rows in memory, or something made from each. `starts` are their first row numbers."""

    def __init__(self, chunks: Sequence[T], starts: Sequence[int] = (0,)) -> None:
        self._chunks, self._starts = chunks, starts

    def map(self, function: Callable[[T], U]) -> Rows[U]:
        """Keep a result beside each chunk."""
        return Rows([function(chunk) for chunk in self._chunks], self._starts)

    def map_reduce(self, function: Callable[[T, int], U], combine: Callable[[U, U], U]) -> U:
        """Combine `function(chunk, start)` over the chunks, in order."""
        return reduce(combine, map(function, self._chunks, self._starts))
