"""What a task's observations and actions look like, and how raw ones become arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from outgrow.core.errors import InputError

Label = int | float | str
UNSEEN = -1
"""The code of a category that is not among a feature's labels."""


@dataclass(frozen=True)
class Feature:
    """One column of the observation: a number, or a label if it has `categories`."""

    name: str
    categories: tuple[Label, ...] | None = None

    @cached_property
    def codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.categories or ())}


@dataclass(frozen=True)
class Part:
    """One array inside an environment's observation, reached by indexing with each key of `path`."""

    path: tuple[str | int, ...]
    shape: tuple[int, ...]

    @property
    def names(self) -> list[str]:
        """What its entries are called as features."""
        keyed = self.path and isinstance(self.path[0], str)
        stem = "_".join(map(str, self.path if keyed else ("obs", *self.path)))
        if self.shape:
            return [f"{stem}_{index}" for index in range(math.prod(self.shape))]
        return [stem if self.path else "state"]

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


@dataclass(frozen=True)
class Spec:
    """A task's features and actions.

    Inside Outgrow an observation is a float32 row with one entry per feature, where a label is stored as its index
    in `categories`. A discrete action is its int32 index in `actions`, and a continuous one a float32 vector.
    """

    features: tuple[Feature, ...]
    actions: tuple[Label, ...]
    """The discrete actions, or the names of a continuous action's entries."""
    parts: tuple[Part, ...] = ()
    """How the environment nests the features. Empty for a table."""
    masked: bool = False
    """Whether some actions are illegal at times."""
    bounds: tuple[tuple[float, float], ...] | None = None
    """The lowest and highest value of each entry of a continuous action. None if actions are discrete."""

    @property
    def continuous(self) -> bool:
        return self.bounds is not None

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        """The columns that hold labels."""
        return tuple(column for column, feature in enumerate(self.features) if feature.categories is not None)

    def encode(self, observation: Any) -> np.ndarray:
        """One raw observation as a row, or a batch of them as a matrix."""
        try:
            table = self._as_table(observation)
            if not self.categorical:
                return table.astype(np.float32)
            table = table.astype(object)
            rows = table.reshape(-1, len(self.features))
            for column in self.categorical:
                codes = self.features[column].codes
                rows[:, column] = [codes.get(label, UNSEEN) for label in rows[:, column]]
            return rows.reshape(table.shape).astype(np.float32)
        except KeyError as error:
            raise InputError(f"The observation has no {error}. {self._expectation()}") from None
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"The observation does not fit: {error}. {self._expectation()}") from None

    def _as_table(self, observation: Any) -> np.ndarray:
        # Objects keep text and large whole-number labels intact.
        dtype = object if self.categorical else None
        nested = any(part.path for part in self.parts)
        if hasattr(observation, "keys"):  # A dict, a data frame, or one of its rows.
            by_name = not nested or all(name in observation for name in self.feature_names)
            if by_name:
                return np.stack([np.asarray(observation[name], dtype) for name in self.feature_names], axis=-1)
        if nested and isinstance(observation, Mapping | tuple):
            pieces = [_flatten(np.asarray(part.pick(observation), dtype), part.shape) for part in self.parts]
            return np.concatenate(pieces, axis=-1)
        if isinstance(observation, list) and observation and isinstance(observation[0], Mapping | tuple):
            return np.stack([self._as_table(one) for one in observation])
        array, width = np.asarray(observation, dtype), len(self.features)
        shape = self.parts[0].shape if self.parts and not nested else (width,)
        if shape and array.shape[-len(shape) :] == shape:
            return _flatten(array, shape)
        return _flatten(array, () if width == 1 and array.ndim < 2 else (width,))

    def _expectation(self) -> str:
        return f"Expected {len(self.features)} features: {abridge(self.feature_names)}."

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Spec:
        return cls(
            features=tuple(
                Feature(item["name"], None if item["categories"] is None else tuple(item["categories"]))
                for item in saved["features"]
            ),
            actions=tuple(saved["actions"]),
            parts=tuple(Part(tuple(item["path"]), tuple(item["shape"])) for item in saved["parts"]),
            masked=saved["masked"],
            bounds=None if saved["bounds"] is None else tuple((low, high) for low, high in saved["bounds"]),
        )


def _flatten(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    batch = array.shape[: array.ndim - len(shape)]
    if len(batch) > 1 or array.shape != batch + shape:
        raise ValueError(f"its shape is {array.shape}, not {shape} or a batch of those")
    return array.reshape(*batch, math.prod(shape))


def abridge(items: Sequence[object], most: int = 12) -> str:
    """A list short enough for a message."""
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
