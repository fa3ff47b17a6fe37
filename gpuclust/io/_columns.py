"""Turns one column into numbers, or says why it is not numeric."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._spelling import DRESSED_NUMBER, LEADING_ZERO, MAYBE_THOUSANDS, MINUS, MISSING, NUMBER, SPACES
from ._table import Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

_NUMERIC_TYPES = r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)"


class Cell(NamedTuple):
    row: int  # from 1, not counting the header
    text: str

    def __str__(self) -> str:
        return f"{self.text[:40]!r} in row {self.row}"


class Column(NamedTuple):
    values: np.ndarray | None  # NaN where missing; None if the column cannot be used
    unsuited: str = ""  # why it is not used unless it is named
    fault: str = ""  # what stops it from being used


def _literal(constant: str) -> str:
    return "'" + constant.replace("'", "''") + "'"


def _matches(pattern: str) -> str:
    return f"regexp_full_match(cell, {_literal(pattern)})"


class _Text:
    """What the cells of a text column look like."""

    def __init__(self, database: Database, number: int) -> None:
        text = f"replace(trim(c{number}, {_literal(SPACES)}), '{MINUS}', '-')"
        cell = f"CASE WHEN lower({text}) NOT IN ({', '.join(map(_literal, MISSING))}) THEN {text} END"
        self.database = database
        self.source = f"(SELECT rowid AS place, {cell} AS cell, {_matches(NUMBER)} AS plain FROM cells)"
        counts = f"count(cell), count(*) FILTER (CASE WHEN plain THEN true ELSE {_matches(DRESSED_NUMBER)} END)"
        self.n_filled, n_numbers = database.execute(f"SELECT {counts} FROM {self.source}").fetchall()[0]
        self.is_numeric = 2 * n_numbers >= self.n_filled > 0

    def first(self, condition: str) -> Cell | None:
        row = "place + 1 - (SELECT min(rowid) FROM cells)"
        found = self.database.execute(f"SELECT {row}, cell FROM {self.source} WHERE {condition} ORDER BY 1 LIMIT 1")
        return next((Cell(*cell) for cell in found.fetchall()), None)

    def marked(self, mark: str, surely_decimal: bool = False) -> Cell | None:
        """The first number that holds a point, or a comma."""
        sure = f"NOT {_matches(MAYBE_THOUSANDS)}" if surely_decimal else "true"
        return self.first(f"contains(cell, '{mark}') AND plain AND {sure}")


class Columns:
    """The columns of a table, by number."""

    def __init__(self, table: Table) -> None:
        self.cells = table.cells
        self._texts: dict[int, _Text] = {}

    def __getitem__(self, number: int) -> Column:
        if isinstance(self.cells, np.ndarray):
            return _checked(self.cells[:, number])
        kind = self._types[number]
        if kind == "VARCHAR":
            return self._parse(self._text(number))
        if re.fullmatch(_NUMERIC_TYPES, kind):
            return _checked(self._fetch(f"c{number}::{'FLOAT' if kind == 'FLOAT' else 'DOUBLE'}", "cells"))
        kind = re.split(r"\W", kind)[0].lower() + "[]" * kind.endswith("]")
        return Column(None, kind, f"holds {kind} values, not numbers")

    @property
    def _database(self) -> Database:
        assert not isinstance(self.cells, np.ndarray)
        return self.cells

    @cached_property
    def _types(self) -> list[str]:
        return [row[1] for row in self._database.execute("DESCRIBE cells").fetchall()]

    @cached_property
    def _decimal_comma(self) -> Cell | None:
        """A cell, of any column, that shows the file to use decimal commas."""
        texts = (self._text(number) for number, kind in enumerate(self._types) if kind == "VARCHAR")
        return next(filter(None, (text.marked(",", surely_decimal=True) for text in texts if text.is_numeric)), None)

    def _text(self, number: int) -> _Text:
        if number not in self._texts:
            self._texts[number] = _Text(self._database, number)
        return self._texts[number]

    def _fetch(self, expression: str, source: str) -> np.ndarray:
        values = self._database.execute(f"SELECT {expression} AS value FROM {source}").fetchnumpy()["value"]
        return np.ma.filled(values, np.nan)

    def _parse(self, text: _Text) -> Column:
        if not text.n_filled:
            return Column(None, "empty", "is empty")
        if bad := text.first("NOT plain"):
            return Column(None, "" if text.is_numeric else "text", f"has {bad}, which is not a plain number")
        point, comma = text.marked("."), text.marked(",")
        if point and comma:
            return Column(None, fault=f"has both {point} and {comma}, so its decimal mark is unclear")
        if comma and not self._decimal_comma:
            return Column(None, fault=f"has {comma}, whose comma could mark thousands or decimals")
        if point and not text.marked(".", surely_decimal=True) and self._decimal_comma:
            return Column(None, fault=f"has {point}, whose point could mark thousands in a file with decimal commas")
        column = _checked(self._fetch("replace(cell, ',', '.')::DOUBLE", text.source))
        code = None if point or comma else text.first(_matches(LEADING_ZERO))
        return column._replace(unsuited=f"codes such as {code.text[:40]!r}") if code else column


def _checked(values: np.ndarray) -> Column:
    if np.isnan(values).all():
        return Column(None, "empty", "is empty")
    if len(infinite := np.flatnonzero(np.isinf(values))):
        return Column(None, fault=f"has an infinite value in row {infinite[0] + 1}")
    return Column(values)
