"""Confidence intervals."""

from __future__ import annotations

import math

import numpy as np

CONFIDENCE = 0.95


def mean_interval(sample: np.ndarray) -> tuple[float, float]:
    """Student's interval for a mean. It is infinite for fewer than two values."""
    if len(sample) < 2:
        return -math.inf, math.inf
    return _interval(sample.mean(), sample.var(ddof=1) / len(sample), len(sample) - 1)


def difference_interval(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Welch's interval for the mean of `first` less that of `second`, for independent samples."""
    if min(len(first), len(second)) < 2:
        return -math.inf, math.inf
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in (first, second)])
    variance = variances.sum()
    shares = variances / variance if variance > 0 else np.array([0.5, 0.5])
    freedom = 1 / (shares**2 / [len(first) - 1, len(second) - 1]).sum()
    return _interval(first.mean() - second.mean(), variance, freedom)


def _interval(estimate: float, variance: float, freedom: float) -> tuple[float, float]:
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    half_width = stdtrit(freedom, (1 + CONFIDENCE) / 2) * math.sqrt(variance)
    return float(estimate - half_width), float(estimate + half_width)
