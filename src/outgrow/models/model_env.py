"""An ensemble as an environment. Where the log gives no support, an episode ends at a bad value."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from outgrow.core.randomness import uniform
from outgrow.core.spec import Spec
from outgrow.core.types import Array, Outcome, Tree
from outgrow.data.episode_sets import Sequel
from outgrow.models import sensors
from outgrow.models.ensemble import Ensemble, Members, forecasts
from outgrow.models.motion import Motion
from outgrow.models.payoff import Payoff
from outgrow.networks.network import Parameters
from outgrow.policy.legality import guess_legal, legality_network

STARTS = 4096


class Caution(NamedTuple):
    """What counts as leaving the log's support, and what it costs."""

    most_doubt: Array
    lowest: Array
    highest: Array
    """The range of each feature."""
    exit_values: Array
    """For each step of an episode, what it earns from there on if it leaves."""
    doubt_cost: Array
    """Taken from each reward, per unit of doubt."""


class Position(NamedTuple):
    observation: Array
    memory: Array
    """What the filter for sensor noise keeps of the episode so far. None if there is no filter."""


class World(NamedTuple):
    members: Members
    caution: Caution
    starts: Position
    legality: Tree
    time_limit: Array
    repeat: Array


class ModelLanes(NamedTuple):
    position: Position
    legal: Array | None
    live: Array
    age: Array
    has_left: Array
    """Whether the lane's latest step left the log's support."""
    world: World
    """It travels with the lanes, so that one compiled program serves every ensemble of a task."""

    @property
    def observation(self) -> Array:
        return self.position.observation

    def raw_observation(self, lane: int) -> Any:
        raise NotImplementedError

    def simulator(self, lane: int) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class ModelEnv:
    """Lane i follows member i modulo their number."""

    motion: Motion
    world: World = field(compare=False)
    name = "a model of the log"
    traceable = honours_seeds = True
    check_steps, notes, edition = 0, (), ""

    @classmethod
    def of(cls, ensemble: Ensemble, caution: Caution, rows: np.ndarray, time_limit: int, legality: Tree) -> ModelEnv:
        """Episodes start from `rows` of the ensemble's log."""
        log = ensemble.log
        filter = ensemble.members.filter
        starts = Position(
            log.observations[rows], filter and sensors.memories(ensemble.motion, filter.scaler, log)[rows]
        )
        return cls(ensemble.motion, World(ensemble.members, caution, starts, legality, np.int32(time_limit), np.True_))

    @property
    def spec(self) -> Spec:
        return self.motion.spec

    @property
    def time_limit(self) -> int:
        return int(self.world.time_limit)

    def reset(self, seeds: Array, *, repeat: bool) -> ModelLanes:
        world, count = self.world._replace(repeat=np.bool_(repeat)), len(seeds)
        position = _start(world, seeds)
        flags = np.ones(count, bool), np.zeros(count, np.int32), np.zeros(count, bool)
        return ModelLanes(position, self._legal(world, position), *flags, world)

    @functools.partial(jax.jit, static_argnums=0)
    def step(self, lanes: ModelLanes, actions: Array, seeds: Array) -> tuple[ModelLanes, Outcome]:
        motion, world, (seen, memory) = self.motion, lanes.world, lanes.position
        members, caution = world.members, world.caution
        state = seen if members.filter is None else members.filter.estimate(motion, seen, memory)
        words = _expand(seeds, 2 + motion.noise_size)
        every, means, doubt = forecasts(motion, members, state, actions)
        size = len(means)
        own = np.arange(len(seeds)) % size, np.arange(len(seeds))
        reading = motion.sample(jax.tree.map(lambda array: array[own], every), words[:, 2:])
        after = Position(reading, members.filter and members.filter.remember(motion, memory, seen, actions))
        following = reading if members.filter is None else members.filter.estimate(motion, *after)
        # Each member pays only its own lanes.
        step = (array.reshape(-1, size, *array.shape[1:]) for array in (state, actions, following))
        paid = jax.vmap(Payoff(self.spec).predict, (0, None, 1, 1, 1), 1)(members.payoffs, members.payoff_frame, *step)
        end_chance, rewards = (array.reshape(len(seeds), *array.shape[2:]) for array in paid)

        ends = uniform(words[:, 0]) < end_chance
        is_known = (doubt < caution.most_doubt) & ((state >= caution.lowest) & (state <= caution.highest)).all(-1)
        has_left = lanes.live & ~is_known
        reward = jnp.where(ends, rewards[:, 1], rewards[:, 0]) - caution.doubt_cost * doubt
        exit_value = caution.exit_values[jnp.minimum(lanes.age, len(caution.exit_values) - 1)]
        reward = jnp.where(lanes.live, jnp.where(has_left, exit_value, reward), 0)
        terminated = lanes.live & (ends | has_left)
        truncated = lanes.live & ~terminated & (lanes.age + 1 >= world.time_limit)
        # An ended lane stays among known states, where nothing overflows.
        after = jax.tree.map(lambda new, old: _by_lane(terminated | ~lanes.live, old, new), after, lanes.position)
        outcome = Outcome(reward, after.observation, self._legal(world, after), terminated, truncated)
        is_over = terminated | truncated
        position = jax.tree.map(lambda *pair: _by_lane(is_over, *pair), _start(world, words[:, 1]), after)
        live, age = world.repeat | (lanes.live & ~is_over), jnp.where(is_over, 0, lanes.age + 1)
        has_left |= lanes.has_left & ~lanes.live
        return ModelLanes(position, self._legal(world, position), live, age, has_left, world), outcome

    def can_fork(self) -> bool:
        return False

    def release(self, lanes: ModelLanes) -> None:
        """Its lanes hold nothing but arrays."""

    def _legal(self, world: World, position: Position) -> Array | None:
        if world.legality is None:
            return None
        scaler, parameters = world.legality
        return guess_legal(legality_network(self.spec), parameters, scaler(position.observation))


from outgrow.maths.choice import by_lane as _by_lane


def _start(world: World, words: Array) -> Position:
    return jax.tree.map(lambda column: column[words % np.uint32(len(column))], world.starts)


def _expand(seeds: Array, count: int) -> Array:
    """Several words from each seed, by MurmurHash3's finaliser, which costs far less than JAX's own generator."""
    words = seeds[:, None] + np.arange(1, count + 1, dtype=np.uint32) * np.uint32(0x9E3779B9)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * np.uint32(factor)
    return words ^ (words >> 16)
