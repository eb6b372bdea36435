"""Double DQN and DQfD: the replay, target network and schedules around the Q update."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from outgrow.core.randomness import generator
from outgrow.core.settings import QSettings
from outgrow.core.spec import Spec
from outgrow.core.types import Array, Segment, Teacher, Transition
from outgrow.data import priorities
from outgrow.data.log import Log
from outgrow.data.mixture import Draw, Store, draw_mixture, importance_weights
from outgrow.data.priorities import SumTree
from outgrow.data.replay import Replay, Sample, append, empty_ring, gather, replay_of
from outgrow.learners.adam import Trained
from outgrow.learners.learner import UPDATES_PER_ROUND, Knobs, Moment, fit_scales
from outgrow.learners.legality import learn_legality, start_legality
from outgrow.learners.q_update import Batch, q_update
from outgrow.maths.choice import by_lane
from outgrow.maths.distributions import distribution_of
from outgrow.maths.q_losses import double_q_target
from outgrow.networks.network import Network, Parameters
from outgrow.networks.scaler import Scaler
from outgrow.policy.actors import Exploring, NetworkActor, RandomActor, Weights
from outgrow.policy.legality import guess_legal, legality_network
from outgrow.policy.policy import Policy

MOST_STEPS_PER_ROUND = 128


class QState(NamedTuple):
    scaler: Scaler
    value_scale: Array
    trained: Trained
    target: Parameters
    since_copy: Array
    average: Parameters
    legality: Trained | None
    demo_tree: SumTree | None
    own: Store | None
    top_priority: Array


@dataclass(frozen=True)
class QLearner:
    spec: Spec
    settings: QSettings
    tolerates_lag = True
    can_sample = False
    metrics = ("loss", "margin_loss", "demo_share")

    @cached_property
    def network(self) -> Network:
        options = {"layer_norm": self.settings.layer_norm, "dueling": self.settings.dueling}
        return Network.over(self.spec, self.settings.hidden, len(self.spec.actions), **options)

    def actor(self, teachers: tuple[Teacher, ...]) -> Exploring:
        choices = distribution_of(self.spec)
        return Exploring(NetworkActor(self.network, choices), RandomActor(choices))

    @property
    def ticks(self) -> int:
        steps = min(self.most_updates(online=False) * self.settings.train_freq, MOST_STEPS_PER_ROUND)
        return max(1, steps // self.settings.n_envs)

    def most_updates(self, online: bool) -> int:
        if online:
            return math.ceil(self.ticks * self.settings.n_envs / self.settings.train_freq)
        return min(UPDATES_PER_ROUND, self.settings.target_period)

    def updates_due(self, steps: int) -> int:
        return max(0, steps - self.settings.learning_starts) // self.settings.train_freq

    def noise_shape(self, online: bool) -> tuple[int, ...]:
        words_per_row = 1 + (priorities.MOST_LEVELS if self._is_prioritized else 1)
        return self.most_updates(online) * self.settings.batch_size, words_per_row

    def prepare(self, log: Log) -> Replay:
        return replay_of(replace(log, rewards=self._reshaped(log.rewards)))

    def init(self, settings: QSettings, log: Log | None, samples: list[Log]) -> QState:
        scaler, typical, scale = fit_scales(self.spec, samples, settings.gamma)
        if settings.rewards != "scaled":
            typical, scale = 0.0, 1.0
        parameters = self.network.init(generator(settings.seed, "network"), output_bias=typical / scale)
        first_priority = (1 + settings.demo_priority_constant) ** settings.priority_exponent
        return QState(
            scaler=scaler,
            value_scale=np.float32(scale),
            trained=Trained.start(parameters),
            target=parameters,
            since_copy=np.int32(0),
            average=parameters,
            legality=start_legality(self.spec, settings.seed),
            demo_tree=priorities.build(np.full(log.steps, first_priority)) if log and self._is_prioritized else None,
            own=None,
            top_priority=np.float32(1),
        )

    def go_online(self, state: QState) -> QState:
        lanes = self.settings.n_envs
        ring = empty_ring(self.spec, max(self.settings.buffer_size, self.ticks * lanes), lanes)
        tree = priorities.build(np.zeros(ring.rows.reward.size)) if self._is_prioritized else None
        return state._replace(own=Store(ring, tree))

    def adopt(self, state: QState, policy: Policy) -> QState:
        parameters = policy.weights.parameters
        return state._replace(
            trained=state.trained._replace(parameters=parameters), target=parameters, average=parameters
        )

    def knobs(self, settings: QSettings, moment: Moment) -> dict[str, float]:
        explored = 1.0
        if moment.is_first and moment.fraction < settings.exploration_fraction:
            explored = moment.fraction / settings.exploration_fraction
        weight_factor = moment.imitation_factor if settings.imitation == "adaptive" else 1.0
        share_factor = moment.imitation_factor if settings.demo_share == "adaptive" else 1.0
        return {name: getattr(settings, name) for name in settings.floats()} | {
            "learning_rate": settings.learning_rate * (1 - settings.learning_rate_decay * moment.fraction),
            "epsilon": _between(settings.exploration_initial_eps, settings.exploration_final_eps, explored),
            "importance_exponent": _between(settings.importance_exponent, 1.0, moment.fraction),
            "imitation_weight": settings.imitation_weight * weight_factor,
            "demo_ratio": settings.demo_ratio * share_factor,
        }

    def parameters(self, state: QState) -> Weights:
        return Weights(state.scaler, state.trained.parameters)

    def acting_weights(self, parameters: Weights, knobs: Knobs) -> tuple[Weights, Array]:
        return parameters, knobs["epsilon"]

    def policy(self, state: QState) -> Policy:
        legality = state.legality.parameters if state.legality else None
        weights, legality = jax.tree.map(np.array, (Weights(state.scaler, state.average), legality))
        value_scale = None if self.settings.rewards == "log" else float(state.value_scale)
        return Policy(self.spec, NetworkActor(self.network, distribution_of(self.spec)), weights, legality, value_scale)

    def learn(
        self, state: QState, demos: Replay | None, knobs: Knobs, segment: Segment | None, words: Array, count: Array
    ) -> tuple[QState, Array]:
        if segment is not None:
            state = self._remember(state, segment.steps)
        demo_store = None if demos is None else Store(demos, state.demo_tree)
        demo_share = None if self.settings.demo_share == "prioritized" else knobs["demo_ratio"]
        draw = draw_mixture(demo_store, state.own, demo_share, words)
        sample, knows_mask = self._read(state, demos, draw, knobs)
        batches = self._batches(state, sample, draw, knobs)

        def update(index: Array, carry: tuple[Trained, Array, Array]) -> tuple[Trained, Array, Array]:
            trained, errors, sums = carry
            batch = jax.tree.map(lambda array: array[index], batches)
            trained, report = q_update(trained, self.network, self.settings, knobs, batch)
            errors = errors.at[index].set(report.td_errors) if self._is_prioritized else errors
            return trained, errors, sums + jnp.stack([report.loss, report.margin_loss, batch.is_demo.mean()])

        start = state.trained, jnp.zeros(batches.is_demo.shape), jnp.zeros(len(self.metrics))
        trained, errors, sums = jax.lax.fori_loop(0, count, update, start)
        state = self._follow(state._replace(trained=trained), count)
        if self._is_prioritized:
            used = jnp.arange(errors.size) < count * self.settings.batch_size
            state = self._reprioritize(state, draw, errors.ravel(), used, knobs)
        if state.legality is not None:
            legality = learn_legality(self.spec, state.legality, sample.observation, sample.legal, knows_mask)
            state = state._replace(legality=legality)
        return state, sums

    @property
    def _is_prioritized(self) -> bool:
        return self.settings.replay == "prioritized"

    def _reshaped(self, rewards: Array) -> Array:
        xp = rewards.__array_namespace__()
        return xp.sign(rewards) * xp.log1p(xp.abs(rewards)) if self.settings.rewards == "log" else rewards

    def _remember(self, state: QState, steps: Transition) -> QState:
        assert state.own is not None
        ring, rows = append(state.own.replay, steps._replace(reward=self._reshaped(steps.reward)))
        tree = state.own.tree and priorities.assign(state.own.tree, rows, state.top_priority)
        return state._replace(own=Store(ring, tree))

    def _read(self, state: QState, demos: Replay | None, draw: Draw, knobs: Knobs) -> tuple[Sample, Array]:
        """The drawn rows, scaled, and whether each one's mask is the true one."""

        def read(replay: Replay, rows: Array) -> tuple[Sample, Array]:
            sample = gather(replay, rows, self.settings.n_step, knobs["gamma"])
            sample = sample._replace(
                observation=state.scaler(sample.observation),
                reward=sample.reward / state.value_scale,
                next_observation=state.scaler(sample.next_observation),
            )
            knows_mask = jnp.full(len(rows), sample.legal is not None)
            if state.legality is not None and sample.legal is None:
                network, parameters = legality_network(self.spec), state.legality.parameters
                sample = sample._replace(
                    legal=guess_legal(network, parameters, sample.observation),
                    next_legal=guess_legal(network, parameters, sample.next_observation),
                )
            return sample, knows_mask

        reads = [] if demos is None else [read(demos, draw.demo_rows)]
        reads += [] if state.own is None else [read(state.own.replay, draw.own_rows)]
        return reads[0] if len(reads) == 1 else jax.tree.map(lambda *pair: by_lane(draw.is_demo, *pair), *reads)

    def _batches(self, state: QState, sample: Sample, draw: Draw, knobs: Knobs) -> Batch:
        """The round's batches. Their targets come from the networks as they are now, in two large products."""
        online, target = (
            self.network(one, sample.next_observation) for one in (state.trained.parameters, state.target)
        )
        targets = double_q_target(sample.reward, sample.discount, online, target, sample.next_legal)
        flat = Batch(
            sample.observation,
            sample.legal,
            sample.action,
            targets,
            sample.has_outcome,
            draw.is_demo,
            draw.oversampling,
        )
        batches = jax.tree.map(lambda array: array.reshape(-1, self.settings.batch_size, *array.shape[1:]), flat)
        exponent = knobs["importance_exponent"] if self._is_prioritized else 0
        return batches._replace(importance=importance_weights(batches.importance, exponent))

    def _follow(self, state: QState, count: Array) -> QState:
        """Bring the target network and the running average up to date."""
        parameters, since_copy = state.trained.parameters, state.since_copy + count
        is_due = since_copy >= self.settings.target_period
        # A short window at first keeps the random start out of the average.
        window = jnp.clip(state.trained.moments.count / 10, 1, self.settings.averaging)
        rate = jnp.minimum(count / window, 1)
        return state._replace(
            target=jax.tree.map(lambda old, new: jnp.where(is_due, new, old), state.target, parameters),
            since_copy=jnp.where(is_due, 0, since_copy),
            average=jax.tree.map(lambda old, new: old + rate * (new - old), state.average, parameters),
        )

    def _reprioritize(self, state: QState, draw: Draw, errors: Array, used: Array, knobs: Knobs) -> QState:
        constant = jnp.where(draw.is_demo, knobs["demo_priority_constant"], knobs["priority_constant"])
        priority = (jnp.abs(errors) + constant) ** knobs["priority_exponent"]
        if state.demo_tree is not None:
            tree = priorities.assign(state.demo_tree, draw.demo_rows, priority, used & draw.is_demo)
            state = state._replace(demo_tree=tree)
        if state.own is not None and state.own.tree is not None:
            wanted = used & ~draw.is_demo
            tree = priorities.assign(state.own.tree, draw.own_rows, priority, wanted)
            top = jnp.maximum(state.top_priority, jnp.where(wanted, priority, 0).max())
            state = state._replace(own=state.own._replace(tree=tree), top_priority=top)
        return state


def _between(start: float, end: float, fraction: float) -> float:
    return start + fraction * (end - start)
