"""Brings features of any unit to about unit size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from outgrow.core.spec import Spec
from outgrow.core.types import Array

LINEAR_RANGE = 4.0
"""Past this many standard deviations growth is logarithmic, since a better policy visits states that no log shows."""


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
        return cls(mean.astype(np.float32), (LINEAR_RANGE * scale).astype(np.float32), numeric)

    def __call__(self, rows: Array) -> Array:
        xp = rows.__array_namespace__()
        return xp.where(self.numeric, LINEAR_RANGE * xp.arcsinh((rows - self.shift) / self.scale), rows)
