"""Logs of images, and their form as a table with a feature for each pixel."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outgrow.core.screen import Screen
from outgrow.data.limits import MOST_COLUMNS, check_limit
from outgrow.data.log import Log


@dataclass(frozen=True, eq=False)
class Stacks:
    """Some of a log's observations, which are built from its frames only when they become an array."""

    log: Log
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Stacks:
        return Stacks(self.log, self.rows[key])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.log.observed(self.rows)


def observations_of(log: Log) -> Any:
    return Stacks(log, np.arange(log.steps)) if log.spec.screen else log.observations


def pixel_by_pixel(log: Log) -> Log:
    if log.spec.screen is None:
        return log
    check_limit("Each image", log.spec.width, MOST_COLUMNS, "pixels to take as features")
    return replace(
        log,
        spec=log.spec.pixel_by_pixel(),
        observations=log.observed(np.arange(log.steps)).astype(np.float32),
        final_observations=np.full((log.episodes, log.spec.width), np.nan, np.float32),
    )


def as_images(log: Log, screen: Screen) -> Log:
    """The same observations, stored as `screen` stores them."""
    own = log.spec.screen
    if own and (own.stack, own.repeats_first) == (screen.stack, screen.repeats_first):
        return replace(log, spec=log.spec.showing(screen))
    raise NotImplementedError
