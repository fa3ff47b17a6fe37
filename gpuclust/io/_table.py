"""A file's rows in memory, and the DuckDB calls that reading and writing share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

MAX_COLUMNS, MAX_CELLS = 10_000, 10**9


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


def check_size(path: Path, n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        size = f"{n_columns:,} columns" if n_columns > MAX_COLUMNS else f"{n_rows * n_columns:,} cells"
        raise ValueError(
            f"{path} has {size}, and the commands take {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells; "
            "cut it down, or call gpuclust from Python"
        )


def literal(text: str) -> str:
    """`text` as an SQL string, for the places that take no parameter."""
    return "'" + text.replace("'", "''") + "'"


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
        lines = text.partition("Possible")[0].partition("The search space")[0].partition("\n\n")[0].splitlines()
        cause = " ".join(line for line in lines if not line.startswith("Original Line"))
        raise ValueError(f"{problem} ({cause[:300]}); {cure}") from error
