"""Stored transitions: a ring for the learner's own, and the same structure, full and frozen, for a log."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from outgrow.core.spec import Spec
from outgrow.core.types import Array, Transition
from outgrow.data.log import Ending, Log
from outgrow.maths.q_losses import n_step_return


class Replay(NamedTuple):
    rows: Transition
    """Shaped [ticks, lanes, ...], so that the step after [t, l] is [t + 1, l]."""
    has_outcome: Array | None
    """False for a logged step whose next observation was not recorded. None if there are no such steps."""
    cursor: Array
    """The tick that is written next."""
    filled: Array
    """How many ticks hold data."""

    @property
    def size(self) -> Array:
        return self.filled * self.rows.reward.shape[1]


class Sample(NamedTuple):
    """Drawn steps. The fields from `reward` on have an axis of horizons: one step and, if n > 1, n steps."""

    observation: Array
    legal: Array | None
    action: Array
    has_outcome: Array
    reward: Array
    discount: Array
    next_observation: Array
    next_legal: Array | None


def empty_ring(spec: Spec, capacity: int, lanes: int) -> Replay:
    """Room for at least `capacity` rows."""

    def zeros(dtype: type, *shape: int) -> np.ndarray:
        return np.zeros((-(-capacity // lanes), lanes, *shape), dtype)

    features, actions = len(spec.features), len(spec.actions)
    rows = Transition(
        observation=zeros(np.float32, features),
        legal=zeros(bool, actions) if spec.masked else None,
        action=zeros(np.int32),
        reward=zeros(np.float32),
        next_observation=zeros(np.float32, features),
        next_legal=zeros(bool, actions) if spec.masked else None,
        terminated=zeros(bool),
        truncated=zeros(bool),
    )
    return Replay(rows, None, np.int32(0), np.int32(0))


def replay_of(log: Log) -> Replay:
    """A log as a ring of one lane."""
    last, is_terminal = log.last_rows, log.endings == Ending.TERMINATED
    # No log holds the mask of a final observation, and without it the best next action is unknown.
    is_recorded = ~np.isnan(log.final_observations).any(axis=1) & (log.legal is None)
    next_observation = np.roll(log.observations, -1, axis=0)
    next_observation[last] = np.where(is_recorded[:, None], log.final_observations, log.observations[last])
    terminated, truncated, has_outcome = np.zeros(log.steps, bool), np.zeros(log.steps, bool), np.ones(log.steps, bool)
    terminated[last], truncated[last] = is_terminal, ~is_terminal
    has_outcome[last] = is_terminal | is_recorded
    # Returns must stop short of a step without an outcome.
    before_unknown = last[~has_outcome[last] & (log.lengths > 1)] - 1
    truncated[before_unknown] = True
    next_legal = None if log.legal is None else np.roll(log.legal, -1, axis=0)
    rows = Transition(
        log.observations, log.legal, log.actions, log.rewards, next_observation, next_legal, terminated, truncated
    )
    one_lane = jax.tree.map(lambda column: column[:, None], rows)
    return Replay(one_lane, has_outcome[:, None], cursor=np.int32(0), filled=np.int32(log.steps))


def append(ring: Replay, segment: Transition) -> tuple[Replay, Array]:
    """Write a segment [ticks, lanes, ...] over the oldest rows. Also returns the rows written."""
    capacity, lanes = ring.rows.reward.shape
    count = len(segment.reward)
    ticks = (ring.cursor + jnp.arange(count)) % capacity
    rows = jax.tree.map(lambda old, new: old.at[ticks].set(new.astype(old.dtype)), ring.rows, segment)
    ring = ring._replace(
        rows=rows, cursor=(ticks[-1] + 1) % capacity, filled=jnp.minimum(ring.filled + count, capacity)
    )
    return ring, (ticks[:, None] * lanes + jnp.arange(lanes)).ravel()


def gather(replay: Replay, indices: Array, n_step: int, gamma: Array) -> Sample:
    """Read rows with their one-step and n-step outcomes. No return runs past an episode's end or the newest row."""
    rows = replay.rows
    capacity, lanes = rows.reward.shape
    tick, lane = indices // lanes, indices % lanes
    window = (tick[:, None] + jnp.arange(n_step)) % capacity
    rewards, terminated = rows.reward[window, lane[:, None]], rows.terminated[window, lane[:, None]]
    stops = terminated | rows.truncated[window, lane[:, None]] | (window == (replay.cursor - 1) % capacity)
    horizons = [n_step_return(rewards[:, :n], terminated[:, :n], stops[:, :n], gamma) for n in sorted({1, n_step})]
    reward, discount, offset = (jnp.stack(column, axis=1) for column in zip(*horizons, strict=True))
    landing = ((tick[:, None] + offset) % capacity, lane[:, None])
    return Sample(
        observation=rows.observation[tick, lane],
        legal=None if rows.legal is None else rows.legal[tick, lane],
        action=rows.action[tick, lane],
        has_outcome=jnp.ones(len(indices), bool) if replay.has_outcome is None else replay.has_outcome[tick, lane],
        reward=reward,
        discount=discount,
        next_observation=rows.next_observation[landing],
        next_legal=None if rows.next_legal is None else rows.next_legal[landing],
    )
