"""Writes a table with a column of labels, whole or not at all."""

from __future__ import annotations

import os
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from ._table import Table, connect, explained

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

_PARQUET = "FORMAT parquet"
_FORMATS = {
    ".csv": "FORMAT csv, HEADER false",
    ".csv.gz": "FORMAT csv, HEADER false, COMPRESSION gzip",
    ".tsv": "FORMAT csv, HEADER false, DELIMITER '\t'",
    ".tsv.gz": "FORMAT csv, HEADER false, DELIMITER '\t', COMPRESSION gzip",
    ".parquet": _PARQUET,
}


def check_output(path: Path, source: Path, force: bool) -> None:
    """Raise a ValueError if `path` may not be written, so that no work is wasted."""
    _format(path)
    if path.exists():
        if path.samefile(source):
            raise ValueError(f"{path} is the input, which is never replaced; give -o another name")
        if not path.is_file():
            raise ValueError(f"{path} exists and is not a plain file; give -o another name")
    if os.path.lexists(path) and not force:
        raise ValueError(f"{path} exists; pass --force to replace it, or give -o another name")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}; create it, or give -o another path")
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"the folder {path.parent} cannot be written to; give -o another path")


def write_labelled(table: Table, labels: np.ndarray, labelled: np.ndarray, path: Path, force: bool) -> str:
    """Write every row, with `labels` beside those flagged in `labelled`. Returns the new column's name."""
    name, options = _unused("cluster", table.names), _format(path)
    names = [*table.names, name]
    values = np.zeros(table.n_rows, np.int32)
    values[labelled] = labels
    # A folder of our own beside the target gives a safe name, and a rename that cannot be half done.
    with (
        TemporaryDirectory(prefix=".gpuclust-", dir=path.absolute().parent) as folder,
        explained(f"cannot write {path}", "check the free space, or give -o another path"),
    ):
        database, draft = _database(table), Path(folder, "draft")
        database.register("labels", {"label": values, "labelled": labelled})
        rows = "(SELECT cells.*, CASE WHEN labelled THEN label END FROM cells POSITIONAL JOIN labels)"
        if options == _PARQUET:
            query, header = f"FROM {rows} AS named({', '.join(_identifiers(names))})", []
        else:
            # The header goes as a row of values, since DuckDB would rename empty and repeated names.
            header = [name or None for name in names]
            query = f"SELECT {', '.join('?::VARCHAR' for _ in names)} UNION ALL SELECT COLUMNS(*)::VARCHAR FROM {rows}"
        target = str(draft).replace("'", "''")
        database.execute(f"COPY ({query}) TO '{target}' ({options})", header)
        check_output(path, table.path, force)  # the file may have appeared during the work
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    return name


def _format(path: Path) -> str:
    for ending, options in _FORMATS.items():
        if path.name.lower().endswith(ending):
            return options
    raise ValueError(f"cannot tell a format from the name {path}; end it with one of {', '.join(_FORMATS)}")


def _database(table: Table) -> Database:
    if not isinstance(table.cells, np.ndarray):
        return table.cells
    database = connect()
    matrix = table.cells.astype(np.float32) if table.cells.dtype == np.float16 else table.cells
    database.register("cells", {f"c{i}": np.ascontiguousarray(column) for i, column in enumerate(matrix.T)})
    return database


def _unused(name: str, taken: list[str]) -> str:
    folded = {other.strip().lower() for other in taken}
    tries = (name if i == 1 else f"{name}_{i}" for i in count(1))
    return next(attempt for attempt in tries if attempt.strip().lower() not in folded)


def _identifiers(names: list[str]) -> list[str]:
    """Quoted names for Parquet, where each must be present and differ from the rest in more than its case."""
    unique: list[str] = []
    for i, name in enumerate(names):
        repeated = name.lower() in map(str.lower, unique)
        unique.append(name if name and not repeated else _unused(name or f"column{i}", unique + names))
    return ['"' + name.replace('"', '""') + '"' for name in unique]
