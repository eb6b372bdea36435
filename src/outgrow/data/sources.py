"""Open a file or a data frame as a table."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from outgrow.core.errors import InputError
from outgrow.core.storage import check_version
from outgrow.data.database import Database, literal, open_database
from outgrow.data.limits import MOST_CELLS, MOST_COLUMNS, check_limit
from outgrow.data.table import Table, name_row

TABLE_VERSION = 1
METADATA_KEY = "outgrow"
PARQUET_ENDINGS = (".parquet", ".pq")
_NUMERIC_TYPES = {"boolean", "float", "double", "decimal"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}


@contextmanager
def open_table(source: Any) -> Iterator[Table]:
    """`source` is a `Path` or a pandas DataFrame."""
    import duckdb

    from outgrow.data.delimited import open_delimited

    try:
        with open_database() as database:
            if not isinstance(source, Path):
                yield _from_frame(source, database)
            elif source.suffix.lower() in PARQUET_ENDINGS:
                yield _from_parquet(source, database)
            else:
                with open_delimited(source, database) as table:
                    yield table
    except (duckdb.Error, OSError, UnicodeError) as error:
        name = source if isinstance(source, Path) else "The data frame"
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"{name} cannot be read; it may be cut off or damaged ({cause}).") from None


def _from_parquet(path: Path, database: Database) -> Table:
    copy = literal(shutil.copyfile(path, database.folder / "log.parquet"))
    connection, file = database.connection, f"read_parquet({copy}, hive_partitioning = false)"
    # Asked first, since a later version's columns may mean something else.
    saved = connection.execute(f"SELECT value FROM parquet_kv_metadata({copy}) WHERE key = '{METADATA_KEY}'").fetchall()
    features, categorical = _parse_metadata(path, saved[0][0]) if saved else (None, [])
    described = connection.sql(f"FROM {file}")
    kinds = [kind.id for kind in described.types]
    ((rows,),) = connection.execute(f"SELECT num_rows FROM parquet_file_metadata({copy})").fetchall()
    check_limit(str(path), len(kinds), MOST_COLUMNS, "columns")
    check_limit(str(path), rows * len(kinds), MOST_CELLS, "cells")
    numeric = {index for index, kind in enumerate(kinds) if kind in _NUMERIC_TYPES}
    cells = [
        f"#{index + 1}"
        if index in numeric
        else f"to_json(#{index + 1})::VARCHAR"
        if kind in ("list", "array", "struct")
        else f"#{index + 1}::VARCHAR"
        for index, kind in enumerate(kinds)
    ]
    relation = f"(SELECT {', '.join(f'{cell} AS c{index}' for index, cell in enumerate(cells))} FROM {file})"
    names = described.columns if saved else [name.strip() for name in described.columns]
    return Table(database, relation, names, numeric, categorical=categorical, features=features)


def _parse_metadata(path: Path, saved: bytes) -> tuple[list[str], list[str]]:
    try:
        metadata = json.loads(saved)
        check_version(path, int(metadata["version"]), TABLE_VERSION)
        return list(map(str, metadata["features"])), list(map(str, metadata["categorical"]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} has damaged Outgrow metadata ({error}).") from None


def _from_frame(frame: Any, database: Database) -> Table:
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named_levels:
        frame = frame.reset_index(level=named_levels)
    check_limit("The data frame", frame.shape[1], MOST_COLUMNS, "columns")
    kept = np.flatnonzero(frame.notna().any(axis=1))
    if not len(kept):
        raise InputError("The data frame has no rows.")
    if len(kept) < len(frame):
        frame = frame.iloc[kept]
    names = [str(name).strip() for name in frame.columns]
    arrays = [_to_array(series) for _, series in frame.items()]
    database.connection.register("frame", {f"c{index}": array for index, array in enumerate(arrays)})
    return Table(
        database,
        "frame",
        names,
        numeric={index for index, array in enumerate(arrays) if array.dtype != object},
        locate=lambda row: f"{name_row(int(kept[row]))} (index {frame.index[row]})",
        categorical=[name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype.name == "category"],
    )


def _to_array(series: Any) -> np.ndarray:
    """Numbers as they are, and anything else as the text that a file would hold."""
    missing, kind = series.isna().to_numpy(), series.dtype.kind
    if kind in "iu" and not missing.any():
        return np.ascontiguousarray(series.to_numpy(np.dtype(f"{kind}8")))
    if kind in "bf":
        return np.ascontiguousarray(series.to_numpy(np.float64, na_value=np.nan))
    text = np.array([cell if isinstance(cell, str) else _to_text(cell) for cell in series.tolist()], object)
    text[missing] = ""
    return text


def _to_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return json.dumps(
            np.asarray(list(cell) if isinstance(cell, set | frozenset) else cell, object).tolist(), default=str
        )
    return str(cell)
