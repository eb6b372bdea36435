"""Puts observations in a space where similar ones lie close together."""

from __future__ import annotations

import numpy as np

from outgrow.core.spec import Spec

MOST_DIMENSIONS = 16
"""A search for neighbours slows down sharply with more."""
LABEL_DIMENSIONS = 6


def coordinates(spec: Spec, observations: np.ndarray) -> np.ndarray:
    """Numbers in standard deviations, and each label at a random point, so that all are about equally far apart."""
    random, columns = np.random.default_rng(0), []
    for feature, column in zip(spec.features, observations.T.astype(np.float64), strict=True):
        if feature.categories is None:
            columns.append((column[:, None] - column.mean()) / (column.std() or 1))
        else:
            size = min(len(feature.categories), LABEL_DIMENSIONS)
            columns.append(random.normal(size=(len(feature.categories), size))[column.astype(int)])
    return np.hstack(columns)


def flattened(points: np.ndarray) -> np.ndarray:
    """In the directions of most spread, if there are too many."""
    if points.shape[1] <= MOST_DIMENSIONS:
        return points
    points = points - points.mean(axis=0)
    return points @ np.linalg.eigh(points.T @ points)[1][:, -MOST_DIMENSIONS:]
