"""Turns columns into numbers, or says why they are not numeric."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._spelling import MINUS, PATTERNS, SPACES, Kind
from ._table import Table, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

_NUMERIC_TYPES = r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)"
_CELLS_PER_QUERY = 1 << 24
_KIND = "CASE {} ELSE {} END::UTINYINT".format(
    " ".join(f"WHEN regexp_full_match(cell, {literal(pattern)}) THEN {kind}" for kind, pattern in PATTERNS.items()),
    Kind.TEXT,
)
_TIDY = f"replace(replace(regexp_replace(cell, '[{SPACES}]', '', 'g'), '{MINUS}', '-'), ',', '.')"
_VALUE = f"coalesce(TRY_CAST(cell AS DOUBLE), TRY_CAST({_TIDY} AS DOUBLE), 'nan')"


class Column(NamedTuple):
    values: np.ndarray | None  # NaN where missing; None if the column cannot be used
    unsuited: str = ""  # why it is not used unless it is named
    fault: str = ""  # what stops it from being used


def read_columns(table: Table, numbers: Sequence[int]) -> dict[int, Column]:
    if isinstance(table.cells, np.ndarray):
        return {number: _checked(table.cells[:, number]) for number in numbers}
    return _Reader(table.cells, table.n_rows).read(numbers)


class _Text(NamedTuple):
    number: int
    kinds: np.ndarray
    values: np.ndarray

    def first(self, *kinds: Kind) -> int:
        """The first row with one of these kinds, from 1, or 0 if there is none."""
        found = np.isin(self.kinds, kinds, kind="table")
        return int(found.argmax()) + 1 if found.any() else 0

    @property
    def is_numeric(self) -> bool:
        return bool(2 * np.count_nonzero(self.kinds == Kind.TEXT) <= np.count_nonzero(self.kinds != Kind.GAP))


class _Reader:
    """A query takes time in proportion to the table's width, so each one serves many columns."""

    def __init__(self, database: Database, n_rows: int) -> None:
        self.database, self.n_rows = database, n_rows
        self.types = [row[1] for row in database.execute("DESCRIBE cells").fetchall()]

    def read(self, numbers: Sequence[int]) -> dict[int, Column]:
        columns = {text.number: self._parse(text) for text in self._texts(numbers)}
        if typed := [number for number in numbers if re.fullmatch(_NUMERIC_TYPES, self.types[number])]:
            casts = ", ".join(f"c{i}::{'FLOAT' if self.types[i] == 'FLOAT' else 'DOUBLE'} AS c{i}" for i in typed)
            found = self.database.execute(f"SELECT {casts} FROM cells").fetchnumpy()
            columns |= {number: _checked(np.ma.filled(found[f"c{number}"], np.nan)) for number in typed}
        return {number: columns.get(number) or _other(self.types[number]) for number in numbers}

    def _texts(self, numbers: Sequence[int]) -> Iterator[_Text]:
        numbers, step = [i for i in numbers if self.types[i] == "VARCHAR"], max(1, _CELLS_PER_QUERY // self.n_rows)
        for batch in (numbers[start : start + step] for start in range(0, len(numbers), step)):
            stacked = f"SELECT unnest([{', '.join(f'c{i}' for i in batch)}]) AS typed FROM cells"
            cells = f"SELECT coalesce(typed, '') AS cell FROM ({stacked})"
            found = self.database.execute(f"SELECT {_KIND} AS kind, {_VALUE} AS value FROM ({cells})").fetchnumpy()
            kinds, values = (np.reshape(found[name], (self.n_rows, -1)).T.copy() for name in ("kind", "value"))
            yield from map(_Text, batch, kinds, values)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether any column shows the file to use them."""
        return any(text.is_numeric and text.first(Kind.COMMA) for text in self._texts(range(len(self.types))))

    def _quote(self, text: _Text, row: int) -> str:
        cell = self.database.execute(f"SELECT c{text.number} FROM cells LIMIT 1 OFFSET {row - 1}").fetchall()[0][0]
        return f"{cell[:40]!r} in row {row}"

    def _parse(self, text: _Text) -> Column:
        if bad := text.first(Kind.DRESSED, Kind.TEXT):
            fault = f"has {self._quote(text, bad)}, which is not a plain number"
            return Column(None, "" if text.is_numeric else "text", fault)
        point, comma = text.first(Kind.POINT, Kind.UNSURE_POINT), text.first(Kind.COMMA, Kind.UNSURE_COMMA)
        if point and comma:
            both = f"{self._quote(text, point)} and {self._quote(text, comma)}"
            return Column(None, fault=f"has both {both}, so its decimal mark is unclear")
        if comma and not text.first(Kind.COMMA) and not self._has_decimal_commas:
            return Column(None, fault=f"has {self._quote(text, comma)}, whose comma could mark thousands or decimals")
        if point and not text.first(Kind.POINT) and self._has_decimal_commas:
            doubt = "whose point could mark thousands in a file with decimal commas"
            return Column(None, fault=f"has {self._quote(text, point)}, {doubt}")
        column = _checked(np.where(text.kinds == Kind.GAP, np.nan, text.values))
        is_code = not point and not comma and text.first(Kind.CODE)
        return column._replace(unsuited="codes with leading zeros") if is_code else column


def _other(sql_type: str) -> Column:
    kind = re.split(r"\W", sql_type)[0].lower() + "[]" * sql_type.endswith("]")
    return Column(None, kind, f"holds {kind} values, not numbers")


def _checked(values: np.ndarray) -> Column:
    if np.isnan(values).all():
        return Column(None, "empty", "is empty")
    if len(infinite := np.flatnonzero(np.isinf(values))):
        return Column(None, fault=f"has an infinite value in row {infinite[0] + 1}")
    return Column(values)
