"""Choosing among legal actions, in NumPy or JAX."""

from __future__ import annotations

import numpy as np

from outgrow.core.randomness import uniform
from outgrow.core.types import Array


def only_legal(scores: Array, legal: Array | None) -> Array:
    return scores if legal is None else scores.__array_namespace__().where(legal, scores, -np.inf)


def best_action(scores: Array, legal: Array | None) -> Array:
    return only_legal(scores, legal).argmax(-1).astype(np.int32)


def sampled_action(logits: Array, legal: Array | None, words: Array) -> Array:
    """A draw from the softmax over legal actions, by Gumbel's trick. It takes one word per action."""
    xp = logits.__array_namespace__()
    return best_action(logits - xp.log(-xp.log(uniform(words))), legal)


def random_action(actions: int, legal: Array | None, word: Array) -> Array:
    """A uniform draw from the legal actions."""
    if legal is None:
        return (word % actions).astype(np.int32)
    ranks = legal.cumsum(-1)
    chosen = (word >> 1).astype(np.int32) % ranks[..., -1]
    return (ranks <= chosen[..., None]).sum(-1).astype(np.int32)
