"""Chooses the columns to cluster, and the rows that have all of them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ._columns import Column, Columns
from ._table import Table, explained

_LISTED = 20


class Features(NamedTuple):
    X: np.ndarray  # the complete rows
    complete: np.ndarray  # a flag for each row of the table
    used: list[str]
    left_out: dict[str, list[str]]  # names, by the reason


def listing(names: Iterable[str]) -> str:
    """Names for a message: quoted, with control characters escaped, and not too many."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:_LISTED]) + (f" and {len(quoted) - _LISTED:,} more" if len(quoted) > _LISTED else "")


def select_features(table: Table, wanted: str | None) -> Features:
    """The columns that `wanted` lists, separated by commas, or else the numeric ones."""
    columns, names = Columns(table), table.names
    numbers = range(len(names)) if wanted is None else _find(table, wanted)
    used: dict[int, np.ndarray] = {}
    left_out: dict[str, list[str]] = {}
    for number in numbers:
        # Labels from an earlier run are numbers, but not measurements.
        is_label = wanted is None and re.fullmatch(r"cluster(_\d+)?", names[number].strip(), re.IGNORECASE)
        with explained(f"cannot read column {names[number]!r} of {table.path}", "choose others with --columns"):
            column = Column(None, "labels") if is_label else columns[number]
        if wanted is None and column.unsuited:
            left_out.setdefault(column.unsuited, []).append(names[number])
        elif column.values is None:
            raise ValueError(
                f"{table.path}: column {names[number]!r} {column.fault}; "
                "write plain numbers such as 1234.5 there, or choose other columns with --columns"
            )
        else:
            used[number] = column.values
    if not used:
        raise ValueError(
            f"{table.path} has no numeric column among {listing(names)}; "
            "if those are not its columns, pass --delimiter or --skip-rows"
        )
    single = all(values.dtype == np.float32 for values in used.values())
    X = np.stack(list(used.values()), axis=1, dtype=np.float32 if single else np.float64)
    complete, chosen = ~np.isnan(X).any(axis=1), [names[number] for number in used]
    if not complete.any():
        raise ValueError(f"{table.path}: every row lacks a value in one of {listing(chosen)}; choose fewer --columns")
    return Features(X if complete.all() else X[complete], complete, chosen, left_out)


def _find(table: Table, wanted: str) -> list[int]:
    names = [name.strip() for name in table.names]
    try:
        asked = [wanted] if wanted in names else next(csv.reader([wanted], skipinitialspace=True))
    except csv.Error as error:
        raise ValueError('--columns must be names separated by commas, as in x,"weight, kg"') from error
    numbers: list[int] = []
    for name in (name.strip() for name in asked or [""]):
        if name not in names:
            raise ValueError(f"{table.path} has no column {name!r}; choose --columns from {listing(names)}")
        if names.count(name) > 1:
            raise ValueError(f"{table.path} has {names.count(name)} columns named {name!r}; rename all but one")
        if names.index(name) in numbers:
            raise ValueError(f"--columns lists {name!r} twice, which would double its weight; list it once")
        numbers.append(names.index(name))
    return numbers
