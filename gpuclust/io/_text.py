"""Reads CSV and TSV, with every cell as the text that was typed."""

from __future__ import annotations

import gzip
import re
import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from ._spelling import NUMBER
from ._table import Table, connect, explained, numbered_names

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

# Left to guess these, DuckDB takes apostrophes for quotes and drops rows that start with #.
_FIXED = """quote = '"', escape = '"', comment = '', hive_partitioning = false"""


class Layout(NamedTuple):
    """What the user said about a text file. None leaves it to be detected."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int | None = None
    header: bool | None = None


class _Dialect(NamedTuple):
    delimiter: str
    skip_rows: int
    width: int
    has_header: bool


def read_text(path: Path, layout: Layout) -> Table:
    database = connect()
    cure = "check its quotes, or pass --delimiter and --skip-rows"
    with TemporaryDirectory() as folder, explained(f"cannot read {path}", cure):
        plain = Path(folder, "table.csv")
        _decode(path, layout.encoding, plain)
        dialect = _detect(database, plain, layout)
        columns = {f"c{i}": "VARCHAR" for i in range(dialect.width)}
        source = f"read_csv(?, delim = ?, skip = ?, columns = ?, header = false, auto_detect = false, {_FIXED})"
        arguments = [str(plain), dialect.delimiter, dialect.skip_rows, columns]
        database.execute(f"CREATE TABLE cells AS FROM {source}", arguments)
    first = [cell or "" for cell in database.execute("FROM cells LIMIT 1").fetchone() or ()]
    if not first:
        raise ValueError(f"{path} has no rows; give a table with a row for each item")
    notes = []
    if dialect.skip_rows and layout.skip_rows is None:
        notes.append(f"Skipped {dialect.skip_rows} line(s) above the header.")
    _check_first_row(path, first, dialect, layout)
    header = _is_header(path, first, dialect) if layout.header is None else layout.header
    if header:
        database.execute("DELETE FROM cells WHERE rowid = 0")
    elif layout.header is None:
        notes.append("The first row holds numbers, so it was read as data; pass --header if it holds names.")
    n_rows = database.execute("SELECT count(*) FROM cells").fetchall()[0][0]
    return Table(path, first if header else numbered_names(len(first)), n_rows, database, notes)


def _decode(path: Path, encoding: str, plain: Path) -> None:
    """Copy the text as UTF-8 with one kind of line end, under a name that DuckDB cannot take for a pattern."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as text, plain.open("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(text, copy)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding {encoding!r} is unknown; try utf-8, utf-16, cp1252 or latin-1") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}); copy or compress it again") from error


def _detect(database: Database, plain: Path, layout: Layout) -> _Dialect:
    given = {"delim": layout.delimiter, "skip": layout.skip_rows}
    given = {name: value for name, value in given.items() if value is not None}
    options = "".join(f", {name} = ?" for name in given)
    query = (
        f"SELECT Delimiter, SkipRows, len(Columns), HasHeader FROM sniff_csv(?{options}, {_FIXED}, ignore_errors = ?)"
    )

    def sniff(ignore_errors: bool) -> _Dialect:
        return _Dialect(*database.execute(query, [str(plain), *given.values(), ignore_errors]).fetchall()[0])

    import duckdb

    try:
        dialect = sniff(False)
    except duckdb.InvalidInputException:
        return sniff(True)
    # One ragged line makes a table look like a single column. Find its real shape, so that reading names the line.
    return sniff(True) if dialect.width == 1 else dialect


def _numbers(row: list[str]) -> list[str]:
    return [cell for cell in row if re.fullmatch(NUMBER, cell.strip())]


def _check_first_row(path: Path, first: list[str], dialect: _Dialect, layout: Layout) -> None:
    """Refuse the detections that would lose rows or split numbers."""
    where = f"{path}: line {dialect.skip_rows + 1}"
    if any("\0" in cell for cell in first):
        raise ValueError(f"{where} is not {layout.encoding} text; name its encoding, as in --encoding utf-16-le")
    if layout.delimiter is None and _numbers(first) and any(re.search(r"\d[;\t]", cell) for cell in first):
        raise ValueError(f"{where} can be split at commas or at another character; say which, as in --delimiter ';'")
    if layout.skip_rows is not None:
        return
    if dialect.skip_rows and _numbers(first):
        raise ValueError(
            f"{where} has {dialect.width} cells, but the lines above it have fewer; "
            f"mend it, or pass --skip-rows {dialect.skip_rows} if the table starts there"
        )
    if layout.header is None and len(first) > 1 and not any(first[1:]):
        raise ValueError(
            f"{where} holds only {first[0][:40]!r}, so it looks like a title; "
            "pass --skip-rows with the number of lines above the header"
        )


def _is_header(path: Path, first: list[str], dialect: _Dialect) -> bool:
    numbers = _numbers(first)
    if not numbers:
        return True
    # Whole numbers often name columns (years, or 0, 1, 2), but fractions seldom do.
    if not dialect.has_header and any("." in cell for cell in numbers):
        return False
    raise ValueError(
        f"{path}: the first row holds {numbers[0]!r}, which could be a name or a value; pass --header or --no-header"
    )
