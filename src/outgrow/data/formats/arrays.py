"""Named arrays as a table."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from outgrow.core.errors import InputError
from outgrow.core.read_options import ReadOptions
from outgrow.core.spec import abridge
from outgrow.data.columns import find_unpacked, roles_among
from outgrow.data.database import Database
from outgrow.data.limits import MOST_ARRAY_BYTES, MOST_CELLS, check_limit
from outgrow.data.table import Field, Part, Table, name_row

NamedArrays = Sequence[tuple[str, np.ndarray]]


def check_sizes(subject: object, arrays: Iterable[tuple[Sequence[int], np.dtype]]) -> None:
    """Refuse by shape and type, before any memory is taken. A small file can claim any size."""
    sizes = [(math.prod(shape), dtype.itemsize) for shape, dtype in arrays]
    check_limit(str(subject), sum(cells for cells, _ in sizes), MOST_CELLS, "cells")
    check_limit(str(subject), sum(cells * size for cells, size in sizes), MOST_ARRAY_BYTES, "bytes of arrays")


def open_array(array: np.ndarray, database: Database, options: ReadOptions) -> Table:
    """One array: with named fields, [steps, columns], or [episodes, steps, columns]."""
    if array.ndim not in ((1, 2) if array.dtype.names else (2, 3)):
        raise InputError(
            f"An array of shape {array.shape} is no log. Give [steps, columns] or [episodes, steps, columns]."
        )
    if array.dtype.names:
        leading, columns = array.shape, [(name, array[name]) for name in array.dtype.names]
    elif len(options.columns) == array.shape[-1]:
        leading, columns = array.shape[:-1], list(zip(options.columns, np.moveaxis(array, -1, 0), strict=True))
    else:
        raise InputError(
            f"The array of shape {array.shape} has {array.shape[-1]:,} columns, and each needs a name. "
            "Pass them in order, as in --columns speed,zone,action,reward."
        )
    if len(leading) == 1:
        return table_of(columns, database)
    episodes, steps = leading
    columns = [(name, values.reshape(episodes * steps, *values.shape[2:])) for name, values in columns]
    if "episode" not in roles_among([name for name, _ in columns], options):
        columns.insert(0, ("episode", np.repeat(np.arange(episodes), steps)))
    return table_of(columns, database, lambda row: f"{name_row(row % steps)} of episode {row // steps + 1}")


def open_mapping(source: Mapping[Any, Any], database: Database, options: ReadOptions) -> Table:
    """Arrays with an entry for each step. Those of other lengths are left out, if they are only bookkeeping."""
    columns = list(_leaves(source, ""))
    names = [name for name, _ in columns]
    lengths = [len(values) if values.ndim else None for _, values in columns]
    actions = [size for name, size in zip(names, lengths, strict=True) if "action" in roles_among([name], options)]
    steps = next((size for size in actions if size), max(filter(None, lengths), default=0))
    for index in sorted(find_unpacked(names, options)):
        if lengths[index] not in (None, steps):
            raise InputError(
                f'"{names[index]}" has {lengths[index]:,} entries, and there are {steps:,} actions. Give each array '
                "one for every step, with final observations in next_obs, or leave it out with --features."
            )
    table = table_of([column for column, size in zip(columns, lengths, strict=True) if size == steps], database)
    others = [name for name, size in zip(names, lengths, strict=True) if size != steps]
    return replace(table, notes=[f"Left out, as they have no entry for each step: {abridge(others)}."] * bool(others))


def table_of(columns: NamedArrays, database: Database, locate: Callable[[int], str] = name_row) -> Table:
    """`columns` all have one length."""
    fields, texts = [], {}
    for _, values in columns:
        if values.dtype.kind in "biuf":
            vectors = values.reshape(len(values), math.prod(values.shape[1:]))
            fields.append(Field(values, "number") if values.ndim == 1 else Field(vectors, "vector"))
        else:
            fields.append(Field(f"c{len(fields)}"))
            cells = values.astype(str) if values.dtype.kind in "mM" else values
            texts[fields[-1].cells] = as_text((cells[:, 0] if cells.shape[1:] == (1,) else cells).tolist())
    relation, has_rows = database.new_name(), bool(columns) and len(columns[0][1]) > 0
    if texts and has_rows:
        database.connection.register(relation, texts)
    return Table(database, [name for name, _ in columns], [Part(relation, fields, locate)] * has_rows)


def as_text(cells: Sequence[Any]) -> np.ndarray:
    return np.array([cell if isinstance(cell, str) else _to_text(cell) for cell in cells], object)


def _to_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        items = np.asarray(list(cell) if isinstance(cell, set | frozenset) else cell, object).tolist()
        return json.dumps(items, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    return "" if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)


def _leaves(source: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for key, values in source.items():
        name = f"{prefix}{key}".strip()
        if isinstance(values, Mapping):
            yield from _leaves(values, f"{name}_")
            continue
        try:
            yield name, np.asarray(values)
        except ValueError:  # Lists of several lengths.
            yield name, as_text(values)
