"""Brings features of any unit to about unit size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from outgrow.core.spec import Spec
from outgrow.core.types import Array

LINEAR_RANGE = 4.0
"""Past this many standard deviations a feature grows as its root, as a better policy goes where no log has been."""


class Scaler(NamedTuple):
    shift: Array
    scale: Array
    numeric: Array
    """False for labels, whose codes pass through unchanged."""

    @classmethod
    def fit(cls, spec: Spec, samples: list[np.ndarray]) -> Scaler:
        rows = np.concatenate([sample[:: 1 + len(sample) // 100_000] for sample in samples], dtype=np.float64)
        mean, deviation = rows.mean(axis=0), rows.std(axis=0)
        constant = deviation <= 1e-6 * np.abs(mean)
        scale = np.where(constant, np.maximum(np.abs(mean), 1), deviation)
        numeric = np.array([feature.categories is None for feature in spec.features])
        return cls(mean.astype(np.float32), scale.astype(np.float32), numeric)

    def __call__(self, rows: Array) -> Array:
        xp = rows.__array_namespace__()
        standard = (rows - self.shift) / self.scale
        return xp.where(self.numeric, standard / xp.sqrt(1 + abs(standard) * (1 / LINEAR_RANGE)), rows)
