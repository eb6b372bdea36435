"""From a file or a data frame to a `Log`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from outgrow.core.errors import InputError
from outgrow.core.read_options import ReadOptions
from outgrow.core.spec import Label, Spec, abridge
from outgrow.core.storage import check_version
from outgrow.data.actions import is_continuous, read_continuous, read_discrete
from outgrow.data.archive import ARCHIVE_ENDING, is_archive, load_archive
from outgrow.data.cells import holds_moments, is_missing, read_numbers, twin_note
from outgrow.data.columns import Layout, entry_number, find_layout, find_roles
from outgrow.data.decimal_mark import has_decimal_commas
from outgrow.data.endings import find_endings
from outgrow.data.episodes import Episodes, find_episodes
from outgrow.data.features import read_feature
from outgrow.data.log import Log
from outgrow.data.probabilities import read_probabilities
from outgrow.data.sources import PARQUET_ENDINGS, TABLE_VERSION, open_table
from outgrow.data.table import Column, Table


def is_log(source: object) -> bool:
    """Whether `source` is meant as a log. A table is judged by its name alone, and may still be missing or refused."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Log) or _is_frame(source)
    name = os.fsdecode(source).lower()
    if name.endswith(ARCHIVE_ENDING):
        return is_archive(source)
    return name.removesuffix(".gz").endswith((".csv", ".tsv", *PARQUET_ENDINGS))


def _is_frame(source: object) -> bool:
    return hasattr(type(source), "columns") and hasattr(type(source), "iloc")


def read_log(
    source: Any, *, categorical: Sequence[str] = (), features: Sequence[str] | None = None, **options: Any
) -> Log:
    """Read a log from a CSV, TSV (either may be gzipped), Parquet or safetensors file, or a pandas DataFrame.

    The keywords are the fields of `ReadOptions`. A `Log` is returned as it is. Whatever cannot be read with
    certainty raises `InputError`, and whatever was inferred or left out is in the result's `notes`.
    """
    settings = ReadOptions(categorical=categorical, features=features, **options)
    if settings.decimal not in (None, "point", "comma"):
        raise InputError(f'decimal must be "point" or "comma", not {settings.decimal!r}.')
    if settings.probability is not None and settings.log_probability is not None:
        raise InputError("Pass --probability or --log-probability, not both.")
    if isinstance(source, Log):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's own raises on a name such as "~log.csv".
        if not os.path.isfile(path):  # noqa: PTH113 - Path's own raises on an overlong name.
            raise InputError(f"There is no log file at {source}.")
        if path.suffix.lower() == ARCHIVE_ENDING:
            if settings != ReadOptions():
                raise InputError(f"{path} already records how it is to be read, so it takes no reading options.")
            return load_archive(path)
        source = path
    elif not _is_frame(source):
        raise InputError(f"A log is a path, a pandas DataFrame or a Log, not a {type(source).__name__}.")
    with open_table(source) as table:
        _check_format(table)
        features = table.features if settings.features is None else settings.features
        told = replace(settings, features=features, categorical=[*settings.categorical, *table.categorical])
        layout = find_layout(table.names, told, plain=table.features is not None)
        return _assemble(table, layout, _fetch(table, layout, settings), settings)


def _check_format(table: Table) -> None:
    if (index := find_roles(table.names).get("version")) is not None:
        column = table.fetch([index], as_text=(), decimal_comma=False)[index]
        versions = read_numbers(column, np.flatnonzero(~column.blank))
        check_version("The log", int(np.ceil(versions.max(initial=TABLE_VERSION))), TABLE_VERSION)


def _fetch(table: Table, layout: Layout, settings: ReadOptions) -> dict[int, Column]:
    roles = layout.roles
    wanted = sorted({*roles.values(), *layout.actions, *layout.features, *layout.next_features, *layout.clocks})
    as_text = layout.categorical | ({roles["legal"]} if "legal" in roles else set())
    if table.features is not None:
        as_text, decimal_comma = set(wanted), False
    elif settings.decimal is not None:
        decimal_comma = settings.decimal == "comma"
    else:
        silent = {*as_text, *layout.clocks, roles.get("episode")}
        decimal_comma = has_decimal_commas(table, [index for index in wanted if index not in silent])
    if layout.chances is not None:
        wanted.append(layout.chances)
    return table.fetch(wanted, as_text=as_text, decimal_comma=decimal_comma)


def _assemble(table: Table, layout: Layout, columns: dict[int, Column], settings: ReadOptions) -> Log:
    roles = {role: columns[index] for role, index in layout.roles.items()}
    entries = [columns[index] for index in layout.actions]
    action = entries[0]
    if not len(action.blank):
        raise InputError("The log has a header and no rows.")
    clocks = [columns[index] for index in layout.clocks]
    episodes = find_episodes(entries, roles, clocks, reward_on_next_row=settings.reward_on_next_row)
    endings, notes = find_endings(episodes)
    rewards = _read_rewards(roles["reward"], episodes, settings.reward_on_next_row)
    chances, named = None, (settings.probability or settings.log_probability) is not None
    if is_continuous(action, episodes.rows, categorical=not layout.categorical.isdisjoint(layout.actions)):
        actions = read_continuous(entries, roles.get("legal"), episodes.rows, plain=table.features is not None)
        names: Sequence[Label] = [entry.name for entry in entries]
        legal, bounds = None, tuple((float(values.min()), float(values.max())) for values in actions.T)
        if named:
            raise InputError(f'Only discrete actions have probabilities, and "{action.name}" is continuous.')
        if entry_number(action.name) is None:
            notes.append(
                f'Column "{action.name}" has fractions, so it was read as a continuous action. '
                f'If these are a few fixed settings, pass --categorical "{action.name}".'
            )
    else:
        names, actions, legal = read_discrete(action, roles.get("legal"), episodes.rows)
        bounds = None
        notes += twin_note(action.name, names)
        if layout.chances is not None:
            chances, doubts = read_probabilities(
                columns[layout.chances], episodes.rows, names, actions, logarithms=layout.logarithms, named=named
            )
            notes += doubts

    successors = dict(zip(layout.features, layout.next_features, strict=False))
    dated = {index for index in layout.features if index not in layout.categorical and holds_moments(columns[index])}
    chosen = [index for index in layout.features if index not in dated or settings.features is not None]
    if not chosen:
        raise InputError("The log's only features are dates or times. Name the features with --features.")
    observations = np.empty((len(episodes.rows), len(chosen)), np.float32)
    finals = np.empty((len(endings), len(chosen)), np.float32)
    features = []
    for place, index in enumerate(chosen):
        successor = columns[successors[index]] if successors else None
        feature, observations[:, place], finals[:, place] = read_feature(
            columns[index], successor, episodes, categorical=index in layout.categorical
        )
        features.append(feature)
        notes += twin_note(feature.name, feature.categories or ())
    finals[np.isnan(finals).any(axis=1)] = np.nan

    notes += _final_state_notes(episodes, action, [table.names[index] for index in layout.next_features])
    used = {*chosen, None if chances is None else layout.chances}
    unused = sorted({*layout.left_out, *layout.features, layout.roles.get("step", chosen[0])} - used)
    if unused:
        shown = abridge([table.names[index] or f"unnamed column {index + 1}" for index in unused], most=50)
        notes.append(f"Not used as features: {shown}. To choose the features yourself, pass --features.")
    spec = Spec(tuple(features), tuple(names), masked=legal is not None, bounds=bounds)
    return Log(spec, observations, actions, rewards, episodes.lengths, endings, finals, legal, tuple(notes), chances)


def _read_rewards(column: Column, episodes: Episodes, on_next_row: bool) -> np.ndarray:
    rows, last_steps = episodes.rows, episodes.last_steps
    first_rows = rows[last_steps + 1 - episodes.lengths]
    empty = is_missing(column)[first_rows]
    if on_next_row:
        stray = ~empty & (column.numbers[first_rows] != 0)
        column.refuse(first_rows[stray], "opens an episode, so with --reward-on-next-row it belongs to no action.")
        column.refuse(
            rows[last_steps[episodes.closing_rows < 0]],
            "ends an episode. With --reward-on-next-row, a row with the last reward and no action must follow.",
        )
        rows = np.roll(rows, -1)
        rows[last_steps] = episodes.closing_rows
    elif empty.all():
        column.refuse(first_rows, "opens every episode. If rewards were logged a row late, pass --reward-on-next-row.")
    return read_numbers(column, rows).astype(np.float32)


def _final_state_notes(episodes: Episodes, action: Column, next_names: list[str]) -> list[str]:
    notes = [f"Final observations were taken from {abridge(next_names)}."] if next_names else []
    closed = episodes.closing_rows >= 0
    if closed.any():
        notes.append("A row with a state and no action at an episode's end was read as its final observation.")
        if not closed.all():
            row = int(episodes.rows[episodes.last_steps[np.argmin(closed)]])
            notes.append(
                f"Such a row is missing from {np.sum(~closed):,} of {len(closed):,} episodes, "
                f"first after {action.locate(row)}."
            )
    return notes
