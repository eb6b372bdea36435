"""CSV and its relatives as a table."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
from bs4 import UnicodeDammit

from outgrow.core.errors import InputError
from outgrow.data.columns import is_header, missing_roles
from outgrow.data.database import Database, literal
from outgrow.data.limits import MOST_COLUMNS, MOST_LINE_BYTES, MOST_TEXT_BYTES, MOST_TITLE_LINES, check_limit
from outgrow.data.table import Table, name_row


@contextmanager
def open_delimited(path: Path, database: Database) -> Iterator[Table]:
    rows = database.folder / "rows.csv"
    names, separator, header_line, may_hold = _split_header(_read_text(path), rows, database)
    records = partial(_records, rows, separator, header_line)

    def locate(row: int) -> str:
        line = next((line for line, _ in islice(records(), row, None)), None)
        return name_row(row) if line is None else f"{name_row(row)} (line {line})"

    # DuckDB's own detection may skip rows that do not fit, so it is told everything and must be strict.
    columns = ", ".join(f"'c{index}': 'VARCHAR'" for index in range(len(names)))
    relation = f"""read_csv({literal(rows)}, auto_detect = false, header = false, columns = {{{columns}}},
        delim = {literal(separator)}, quote = '"', escape = '"', new_line = '\\n', strict_mode = true,
        hive_partitioning = false, max_line_size = {MOST_LINE_BYTES}, buffer_size = {4 * MOST_LINE_BYTES})"""
    try:
        yield Table(
            database,
            relation,
            names,
            locate=locate,
            may_hold=may_hold,
            suggests_decimal_commas=separator == ";",
        )
    except duckdb.InvalidInputException:
        for line, cells in records():
            if len(cells) != len(names):
                raise InputError(
                    f"Line {line} of {path} has {len(cells)} cells, and the header has {len(names)}. "
                    "Look for a cut-off line, an unclosed quote, or a separator inside a cell."
                ) from None
        raise InputError(f"{path} has a misplaced or unclosed quote, or a line that is too long.") from None


def _read_text(path: Path) -> str:
    content = io.BytesIO()  # Unlike a bytearray, it hands over its bytes without a copy.
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while block := file.read(MOST_LINE_BYTES):
                content.write(block)
                if len(block) == MOST_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                    raise InputError(f"{path} has a line longer than the limit of {MOST_LINE_BYTES:,} bytes.")
                if content.tell() > MOST_TEXT_BYTES:
                    raise InputError(f"{path} holds over {MOST_TEXT_BYTES:,} bytes of text. Save it as Parquet.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is cut off, damaged or not gzipped ({error}).") from None
    # Follows a byte-order mark, or else this order. Statistical detectors mistake valid UTF-8 in tables of numbers.
    text = UnicodeDammit(content.getvalue(), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(
            f"{path} is not a text table in UTF-8, UTF-16 or Latin-1. Other formats are known by their endings: "
            ".gz, .parquet and .safetensors."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _split_header(text: str, rows: Path, database: Database) -> tuple[list[str], str, int, str]:
    """Save what is below the header to `rows`.

    Returns the names, the separator, the header's line number, and `Table.may_hold`.
    """
    above: list[list[str]] = []
    for line in islice(re.finditer(r"(.*)\n?", text), MOST_TITLE_LINES + 1):
        names, separator = _split_line(line[1], database)
        if is_header(names):
            break
        above.append(names)
        if sum(_is_data(cells) and len(cells) == len(names) for cells in above) > 10:
            raise missing_roles(_likeliest_header(above))
    else:
        raise missing_roles(_likeliest_header(above))
    number = len(above) + 1
    check_limit("The log", len(names), MOST_COLUMNS, "columns")
    if any(_is_data(cells) and len(cells) == len(names) for cells in above):
        raise InputError(f"There are rows of data above the header on line {number}. Move the header to the top.")
    # A spreadsheet saves an empty row as a run of separators. Its line stays, so that line numbers hold.
    body = re.sub(rf'\n(?:[ \t{re.escape(separator)}]|"")++(?=\n|\Z)', "\n", text[line.end(1) :])
    rows.write_bytes(body.encode())
    may_hold = "".join(mark for mark in ",_" if mark in body and (mark != separator or '"' in body))
    return names, separator, number, may_hold


def _split_line(line: str, database: Database) -> tuple[list[str], str]:
    """One line's cells, and its separator as DuckDB sees it."""
    if not line.strip():
        return [], ","
    check_limit("A line of the log", max(map(line.count, ",;\t|")) + 1, 2 * MOST_COLUMNS, "columns")
    sample = database.folder / "line.csv"
    sample.write_bytes(line.encode() + b"\n")
    query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, header = false, quote = '\"', escape = '\"')"
    try:
        ((separator,),) = database.connection.execute(query, [str(sample)]).fetchall()
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except (duckdb.InvalidInputException, csv.Error):
        return [line], ","  # A title need not be valid CSV.
    return [cell.strip() for cell in cells], separator


def _is_data(cells: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(r"[-+]?\d[\d.,e+-]*", cell)) for cell in cells) >= max(len(cells), 3)


def _likeliest_header(lines: list[list[str]]) -> list[str]:
    return max(lines, key=lambda cells: (any(cells), not _is_data(cells), sum(map(bool, cells))))


def _records(rows: Path, separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. Slow, and used only to word an error."""
    with rows.open(encoding="utf-8", newline="") as file:
        reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True), header_line
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = header_line + reader.line_num
        except csv.Error:
            yield line, [""]
