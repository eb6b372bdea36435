"""A table of any format, and the query that brings its columns into arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outgrow.core.errors import InputError
from outgrow.data.database import Database

LARGEST_EXACT = 2.0**53
"""From here on, float64 merges neighbouring whole numbers."""
_PEEKED_ROWS = 32


def name_row(row: int) -> str:
    return f"row {row + 1}"


def _unpad(cell: str) -> str:
    # DuckDB keeps the quotes of a cell that has several spaces before them.
    return cell.strip().strip('"') if cell.startswith("  ") else cell.strip()


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    numbers: np.ndarray
    """float64, NaN where a cell is not a number."""
    text: np.ndarray | None
    """The cells as written. Absent when `numbers` says everything."""
    verbatim: bool
    """Whether the text is known to be labels, to be taken letter for letter."""
    locate: Callable[[int], str]

    @cached_property
    def words(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells of `text`, and each row's index among them."""
        cells = [] if self.text is None else self.text.tolist()
        distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(distinct.__getitem__, cells), np.int64, len(cells))
        return [cell if self.verbatim else _unpad(cell) for cell in distinct], codes

    @cached_property
    def blank(self) -> np.ndarray:
        if self.text is None:
            return np.isnan(self.numbers)
        words, codes = self.words
        return np.array([not (word or self.verbatim) for word in words], bool)[codes]

    def show(self, row: int) -> str:
        if self.blank[row]:
            return "an empty cell or NaN"
        return f"{self.numbers[row]:.12g}" if self.text is None else repr(self.text[row][:60])

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Raise about the first of `rows`, if there is one."""
        if len(rows):
            row = int(rows.min())
            raise InputError(f'In {self.locate(row)}, column "{self.name}": {self.show(row)} {problem}')


@dataclass(frozen=True)
class Table:
    """Columns are called c0, c1 and so on in SQL, so that no name from a file is ever part of a query."""

    database: Database
    relation: str
    names: Sequence[str]
    numeric: Collection[int] = ()
    """The columns that the format stores as numbers. The others are text."""
    locate: Callable[[int], str] = name_row
    categorical: Sequence[str] = ()
    """The columns that the format itself marks as labels."""
    features: Sequence[str] | None = None
    """Known only for Outgrow's own files, in which nothing has to be guessed."""
    may_hold: str = ",_"
    """Which of comma and underscore can be inside a cell. Ruling one out saves looking for it."""
    suggests_decimal_commas: bool = False

    def fetch(self, wanted: Sequence[int], *, as_text: Collection[int], decimal_comma: bool) -> dict[int, Column]:
        """Read columns as numbers, and also as text where numbers would lose something."""
        numbers = {f"n{index}": self._number(index, decimal_comma) for index in wanted}
        # A look at the first rows usually saves a second pass over the file.
        peeked = self._select(numbers, f"LIMIT {_PEEKED_ROWS}")
        early = [index for index in wanted if self._needs_text(index, peeked, as_text)]
        arrays = self._select(numbers | self._texts(early))
        late = [index for index in wanted if f"t{index}" not in arrays and self._needs_text(index, arrays, as_text)]
        if late:
            arrays |= self._select(self._texts(late))
        return {index: self._column(index, arrays.pop(f"n{index}"), arrays.get(f"t{index}")) for index in wanted}

    def _number(self, index: int, decimal_comma: bool) -> str:
        """SQL for a cell's number, or NULL."""
        cell = f"c{index}"
        if index in self.numeric:
            return f"{cell}::DOUBLE"
        if decimal_comma:
            cell = f"replace(replace({cell}, '.', '?'), ',', '.')"
        if "_" in self.may_hold:
            cell = f"replace({cell}, '_', '?')"  # DuckDB would read the label 3_4 as the number 34.
        # DuckDB 2.0 moves the cast of a bare column into its CSV scanner, where a failed one is an error.
        return f"try_cast(coalesce({cell}, '') AS DOUBLE)"

    def _needs_text(self, index: int, arrays: Mapping[str, np.ndarray], as_text: Collection[int]) -> bool:
        sizes = np.abs(np.ma.filled(arrays[f"n{index}"], np.nan))
        if index in self.numeric:
            return bool((sizes >= LARGEST_EXACT).any())
        return index in as_text or not (sizes < LARGEST_EXACT).all()

    def _texts(self, indices: Sequence[int]) -> dict[str, str]:
        return {f"t{index}": f"coalesce(c{index}::VARCHAR, '')" for index in indices}

    def _select(self, expressions: Mapping[str, str], limit: str = "") -> dict[str, np.ndarray]:
        selected = ", ".join(f"{expression} AS {alias}" for alias, expression in expressions.items())
        arrays = self.database.connection.execute(f"SELECT {selected} FROM {self.relation} {limit}").fetchnumpy()
        return {alias: np.asanyarray(array) for alias, array in arrays.items()}

    def _column(self, index: int, fetched: np.ndarray, text: np.ndarray | None) -> Column:
        numbers = np.ma.filled(fetched, np.nan)
        verbatim = self.features is not None and index not in self.numeric
        return Column(self.names[index], numbers, text, verbatim, self.locate)
