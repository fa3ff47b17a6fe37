"""Reads a table, in the format that its extension names."""

from __future__ import annotations

import glob
from pathlib import Path

import numpy as np

from ._table import Table, check_size, connect, explained, numbered_names
from ._text import Layout, read_text

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".npz", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".zst")


def read_table(path: Path, layout: Layout) -> Table:
    """Every row of a file. A file that cannot be read for certain raises a ValueError with the cause and cure."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"cannot read {suffix} files; save {path} as CSV, TSV, Parquet or .npy")
    if suffix in (".npy", ".parquet", ".pq") and layout != Layout():
        raise ValueError(f"{path} is not text; leave out --encoding, --delimiter, --skip-rows and --header")
    if suffix == ".npy":
        table = _read_npy(path)
    elif suffix in (".parquet", ".pq"):
        table = _read_parquet(path)
    else:
        table = read_text(path, layout)
    if table.n_rows == 0:
        cure = "lower --skip-rows" if layout.skip_rows else "give a table with a row for each item"
        raise ValueError(f"{path} has no rows; {cure}")
    return table


def _read_npy(path: Path) -> Table:
    try:
        # Mapping never unpickles, and refuses a header that claims more than the file holds.
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"cannot read {path} ({error}); save an array of numbers with numpy.save") from error
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8 or array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{path} holds {array.dtype} of shape {array.shape}; save a matrix of numbers, row by item")
    check_size(path, len(array), array.size // len(array))
    matrix = np.array(array, array.dtype.newbyteorder("="), order="C").reshape(len(array), -1)
    return Table(path, numbered_names(matrix.shape[1]), len(matrix), matrix)


def _read_parquet(path: Path) -> Table:
    database, arguments = connect(), [glob.escape(str(path.absolute()))]
    source = "read_parquet(?, hive_partitioning = false)"
    with explained(f"cannot read {path}", "check that it is a whole Parquet file"):
        names = [row[0] for row in database.execute(f"DESCRIBE FROM {source}", arguments).fetchall()]
        (n_rows,) = database.execute("SELECT num_rows FROM parquet_file_metadata(?)", arguments).fetchall()[0]
        check_size(path, n_rows, len(names))
        columns = ", ".join(f"c{i}" for i in range(len(names)))
        database.execute(f"CREATE TABLE cells AS FROM {source} AS file({columns})", arguments)
    return Table(path, names, n_rows, database)
