"""Reads CSV and TSV, with every cell as the text that was typed."""

from __future__ import annotations

import gzip
import re
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from ._spelling import NUMBER
from ._table import Table, check_size, connect, explained, numbered_names

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

MAX_TEXT, MAX_LINE = 4 * 10**9, 500_000  # characters

# Left to guess these, DuckDB takes apostrophes for quotes and drops rows that start with #.
_FIXED = """quote = '"', escape = '"', comment = '', hive_partitioning = false"""
_MOST_REJECTS = 100_000
_MOST_TITLE_LINES = 20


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
        dialect = _sniff(database, plain, layout)
        check_size(path, 1, dialect.width)
        columns = {f"c{i}": "VARCHAR" for i in range(dialect.width)}
        database.execute(
            "CREATE TABLE cells AS FROM read_csv(?, delim = ?, skip = ?, columns = ?, header = false, "
            f"auto_detect = false, store_rejects = true, rejects_limit = {_MOST_REJECTS}, {_FIXED})",
            [str(plain), dialect.delimiter, dialect.skip_rows, columns],
        )
    first = [cell or "" for cell in database.execute("FROM cells LIMIT 1").fetchone() or ()]
    _check_first_row(path, first, dialect, layout)
    _check_rejects(path, database, dialect)
    header = _is_header(path, first, dialect) if layout.header is None else layout.header
    notes = []
    if header:
        database.execute("DELETE FROM cells WHERE rowid = 0")
    elif layout.header is None:
        notes.append("The first row holds numbers, so it was read as data; pass --header if it holds names.")
    n_rows = database.execute("SELECT count(*) FROM cells").fetchall()[0][0]
    return Table(path, first if header else numbered_names(len(first)), n_rows, database, notes)


def _decode(path: Path, encoding: str, plain: Path) -> None:
    """Copy the text as UTF-8 with one kind of line end, under a name that DuckDB cannot take for a pattern."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    too_large = f"{path} holds over {MAX_TEXT / 1e9:g} GB of text; save it as Parquet or .npy"
    if path.stat().st_size > MAX_TEXT:
        raise ValueError(too_large)
    try:
        with opener(path, "rt", encoding=encoding) as text, plain.open("w", encoding="utf-8", newline="") as copy:
            size = 0
            while block := text.read(MAX_LINE):
                block += text.readline(MAX_LINE + 1)
                if len(block) - block.rfind("\n", 0, -1) > MAX_LINE + 2:
                    raise ValueError(f"{path} has a line of over {MAX_LINE:,} characters; save it as Parquet or .npy")
                if (size := size + copy.write(block)) > MAX_TEXT:
                    raise ValueError(too_large)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding {encoding!r} is unknown; try utf-8, utf-16, cp1252 or latin-1") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}); copy or compress it again") from error


def _sniff(database: Database, plain: Path, layout: Layout) -> _Dialect:
    # With ignore_errors the first line sets the width. Without it, DuckDB may skip all the rows above a ragged one.
    given = {"delim": layout.delimiter, "skip": layout.skip_rows, "ignore_errors": True}
    given = {name: value for name, value in given.items() if value is not None}
    options = ", ".join(f"{name} = ?" for name in given)
    query = f"SELECT Delimiter, SkipRows, len(Columns), HasHeader FROM sniff_csv(?, {options}, {_FIXED})"
    return _Dialect(*database.execute(query, [str(plain), *given.values()]).fetchall()[0])


def _check_rejects(path: Path, database: Database, dialect: _Dialect) -> None:
    """A line of spaces is no row. Any other line that DuckDB set aside would be a lost one."""
    maybe_lost = rf"NOT regexp_full_match(csv_line, '\s*') OR (SELECT count(*) FROM reject_errors) >= {_MOST_REJECTS}"
    found = database.execute(f"SELECT line, error_type FROM reject_errors WHERE {maybe_lost} ORDER BY ALL LIMIT 1")
    for line, kind in found.fetchall():
        cause = {
            "MISSING COLUMNS": f"has fewer cells than the first row's {dialect.width}",
            "TOO MANY COLUMNS": f"has more cells than the first row's {dialect.width}",
            "UNQUOTED VALUE": "has a quote that is not closed, or text after a closing quote",
        }.get(kind, f"cannot be read ({kind.lower()})")
        may_start_table = kind == "TOO MANY COLUMNS" and line <= dialect.skip_rows + _MOST_TITLE_LINES
        cure = f"pass --skip-rows {line - 1} if it is the header" if may_start_table else "check --delimiter"
        raise ValueError(f"{path}: line {line} {cause}; mend or delete it, or {cure}")


def _numbers(row: list[str]) -> list[str]:
    return [cell for cell in row if re.fullmatch(NUMBER, cell.strip())]


def _check_first_row(path: Path, first: list[str], dialect: _Dialect, layout: Layout) -> None:
    """Refuse what would split numbers, or take a title for the header."""
    where = f"{path}: line {dialect.skip_rows + 1}"
    if any("\0" in cell for cell in first):
        raise ValueError(f"{where} is not {layout.encoding} text; name its encoding, as in --encoding utf-16-le")
    if layout.delimiter is None and _numbers(first) and any(re.search(r"\d[;\t]", cell) for cell in first):
        raise ValueError(f"{where} can be split at commas or at another character; say which, as in --delimiter ';'")
    if layout.skip_rows is None and layout.header is None and len(first) > 1 and not any(first[1:]):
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
