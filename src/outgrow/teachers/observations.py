"""Turns Outgrow's rows back into what the environment gave, for teachers that take a whole batch."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from outgrow.core.bridge import Bridge
from outgrow.core.spec import Feature, Spec
from outgrow.core.types import Array, Env, Tree


def raw_features(spec: Spec) -> Callable[[Array], Array]:
    """A function that replaces each label's code in a matrix of rows with the label itself."""
    if not spec.categorical:
        return lambda rows: rows
    return Bridge(spec, dataclasses.replace(spec, features=tuple(map(Feature, spec.feature_names))))


def raw_observations(env: Env) -> Callable[[Array, Array | None], Tree]:
    """A function from rows and their legal masks to a batch nested, shaped and typed like the environment's."""
    decode, space = raw_features(env.spec), getattr(env, "observation_space", None)
    columns, start = {}, 0
    for part in env.spec.parts:
        columns[part.path] = slice(start, start := start + math.prod(part.shape))

    def rebuild(node: Any, path: tuple[str | int, ...], features: Array, legal: Any) -> Tree:
        if isinstance(node, spaces.Dict):
            return {key: rebuild(child, (*path, key), features, legal) for key, child in node.spaces.items()}
        if isinstance(node, spaces.Tuple):
            return tuple(rebuild(child, (*path, key), features, legal) for key, child in enumerate(node.spaces))
        flat = features[:, columns[path]] if path in columns else legal  # Only the mask is not among the features.
        # JAX narrows an array from 64 bits to 32 silently, but warns if asked for such a type by name.
        dtype = features.__array_namespace__().asarray(np.zeros(0, node.dtype)).dtype
        return flat.reshape(len(flat), *node.shape).astype(dtype)

    return lambda rows, legal: decode(rows) if space is None else rebuild(space, (), decode(rows), legal)
