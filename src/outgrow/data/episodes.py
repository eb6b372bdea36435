"""Which rows make up each episode, and in what order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from outgrow.core.errors import InputError
from outgrow.data.cells import is_missing, read_clock, read_flags, read_labels, read_numbers
from outgrow.data.table import LARGEST_EXACT, Column

FLAG_ROLES = ("terminated", "truncated", "done")


@dataclass(frozen=True)
class Episodes:
    rows: np.ndarray
    """The table's row for each step, one episode after another."""
    lengths: np.ndarray
    closing_rows: np.ndarray
    """For each episode, the row after its last step that has a state and no action, or -1."""
    flags: dict[str, np.ndarray]
    """For each flag column by role, whether it is set at each episode's end."""

    @property
    def last_steps(self) -> np.ndarray:
        return np.cumsum(self.lengths) - 1


def find_episodes(
    actions: Sequence[Column], roles: Mapping[str, Column], clocks: Sequence[Column], *, reward_on_next_row: bool
) -> Episodes:
    closing = np.logical_and.reduce([is_missing(column) for column in (*actions, roles["reward"])])
    if reward_on_next_row:
        closing |= np.logical_and.reduce([column.blank for column in actions])
    flags = {role: read_flags(roles[role], closing) for role in FLAG_ROLES if role in roles}
    flagged = np.logical_or.reduce([np.zeros_like(closing), *flags.values()])
    if "episode" in roles:
        groups = _group_by_id(roles["episode"], flagged, closing, verifiable=bool(flags) or "step" in roles)
    elif flags:
        groups = _count_before(_ends(flagged, closing))
    else:
        raise InputError("The log does not say where episodes end. Add an episode column, or terminated and truncated.")

    steps = _read_steps(roles["step"], closing) if "step" in roles else None
    # Without ids, a step number that falls back may be a new episode whose flag is missing, so nothing is moved.
    order = np.lexsort((steps, groups)) if steps is not None and "episode" in roles else np.argsort(groups, stable=True)
    last = np.append(np.diff(groups[order]) != 0, True)
    alone = last & np.append(True, last[:-1])
    actions[0].refuse(
        order[closing[order] & (~last | alone)], "is not an action. Only the row that closes an episode has none."
    )

    stepping = ~closing[order]
    rows, final_rows = order[stepping], order[last]
    lengths = np.bincount(_count_before(last)[stepping])
    inner = np.ones(len(rows), bool)
    inner[np.cumsum(lengths) - 1] = False
    if steps is not None:
        _check_steps(roles["step"], steps[rows], rows, inner)
    for clock in clocks:
        times = read_clock(clock)[rows]
        clock.refuse(
            rows[1:][inner[:-1] & (times[1:] < times[:-1])],
            "is earlier than the row before it in its episode. Sort the rows, or add a step column. "
            "If the column is not a time, list it in --features.",
        )
    for role, values in flags.items():
        roles[role].refuse(
            rows[inner & values[rows]],
            "ends an episode, but later rows have the same episode id. Remove rows that run on past the end, "
            "give each episode its own id, or remove the episode column so that the flags alone divide the log.",
        )
    return Episodes(
        rows,
        lengths.astype(np.int64),
        np.where(closing[final_rows], final_rows, -1),
        {role: values[rows[~inner]] | values[final_rows] for role, values in flags.items()},
    )


def _count_before(marks: np.ndarray) -> np.ndarray:
    return np.cumsum(marks) - marks


def _ends(flagged: np.ndarray, closing: np.ndarray) -> np.ndarray:
    """Rows at which the flags end an episode. A closing row takes over the flag of the step before it."""
    handed_on = flagged & ~closing & np.append(closing[1:], False)
    return (flagged & ~handed_on) | np.append(False, handed_on[:-1])


def _group_by_id(column: Column, flagged: np.ndarray, closing: np.ndarray, *, verifiable: bool) -> np.ndarray:
    """A number for each row's episode, rising in the order that episodes will have."""
    if 2 * (wordy := np.isnan(column.numbers)).sum() <= len(wordy):
        column.refuse(np.flatnonzero(wordy), "is not a number, unlike the other episode ids.")
    labels, ids = read_labels(column, np.arange(len(flagged)))
    changes = np.append(np.diff(ids) != 0, False)
    runs = _count_before(changes)
    # Logs that were joined end to end use their ids again, which is safe to follow if each run ends properly.
    if runs[-1] + 1 == len(labels) or (_ends(flagged, closing) | closing)[changes].all():
        return runs
    if not verifiable:
        starts = np.append(0, np.flatnonzero(changes) + 1)
        column.refuse(
            np.delete(starts, np.unique(ids[starts], return_index=True)[1]),
            "comes back after other episodes, and may be the same episode or a new one. "
            "Add a step column or end flags, or sort the rows by episode.",
        )
    return ids


def _read_steps(column: Column, closing: np.ndarray) -> np.ndarray:
    steps, rows = np.full(len(closing), np.inf), np.flatnonzero(~(closing & is_missing(column)))
    steps[rows] = read_numbers(column, rows, largest=LARGEST_EXACT)
    return steps


def _check_steps(column: Column, steps: np.ndarray, rows: np.ndarray, inner: np.ndarray) -> None:
    strides, later = np.diff(steps)[inner[:-1]], rows[1:][inner[:-1]]
    column.refuse(
        later[strides <= 0], "repeats or goes back within its episode. Is a row doubled, or an id used twice?"
    )
    # One counter over interleaved episodes skips within each, yet no row is missing.
    if len(strides) and np.ptp(strides) > 0 and (np.diff(np.sort(steps)) != 1).any():
        column.refuse(later[strides > 1.5 * strides.min()], "follows a gap in its episode's steps. Are rows missing?")
