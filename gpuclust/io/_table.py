"""A file's rows in memory, and the DuckDB calls that reading and writing share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database


@dataclass
class Table:
    """`cells` is a matrix, or a database whose table `cells` has the columns c0, c1, ... in `rowid` order.

    The file's own column names are kept out of the database, so they may repeat or hold any character.
    """

    path: Path
    names: list[str]
    n_rows: int
    cells: np.ndarray | Database
    notes: list[str] = field(default_factory=list)  # choices made in reading, for the user to see


def numbered_names(count: int) -> list[str]:
    return [f"column{i}" for i in range(count)]


def connect() -> Database:
    import duckdb

    # No extension is ever downloaded, and nothing is spilled into the user's folder.
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )
    database.execute("SET enable_progress_bar = false")
    return database


@contextmanager
def explained(problem: str, cure: str) -> Iterator[None]:
    """Turn DuckDB's page-long errors into one line."""
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        text = str(error)
        if ragged := re.search(r"Line: (\d+).*Expected Number of Columns: (\d+) Found: (\d+)", text, re.DOTALL):
            line, expected, found = map(int, ragged.groups())
            raise ValueError(
                f"{problem}: line {line} has {'more' if found > expected else 'fewer'} than {expected} cells; "
                "mend or delete that line, or check --delimiter and --skip-rows"
            ) from error
        lines = text.partition("Possible")[0].partition("The search space")[0].partition("\n\n")[0].splitlines()
        cause = " ".join(line for line in lines if not line.startswith("Original Line"))
        raise ValueError(f"{problem} ({cause[:300]}); {cure}") from error
