"""Several models of one task, each fitted to its own resample of a log."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from outgrow.core.types import Array
from outgrow.data.episode_sets import Sequel
from outgrow.data.log import Log
from outgrow.models import sensors
from outgrow.models.motion import Fitted, Forecast, Frame, Motion
from outgrow.models.payoff import Paid, Payoff, PayoffFrame
from outgrow.models.regression import Regression
from outgrow.networks.network import Parameters
from outgrow.networks.scaler import Scaler

FILTER_UPDATES = 1000
OUTLIER_SURPRISE = 10.0
DOUBT_ROWS = 4096


class Members(NamedTuple):
    """An ensemble's arrays. The parameters have a leading axis of members."""

    motions: Parameters
    payoffs: Parameters
    frame: Frame
    payoff_frame: PayoffFrame
    filter: sensors.Filter | None
    usual_doubt: Array


@dataclass(frozen=True, eq=False)
class Ensemble:
    motion: Motion
    members: Members
    log: Log
    states: np.ndarray
    """The log's observations without their sensor noise."""

    @property
    def size(self) -> int:
        return len(self.members.payoffs[0]["bias0"])


def forecasts(motion: Motion, members: Members, state: Array, action: Array) -> tuple[Forecast, Array, Array]:
    """Every member's forecast and its mean, and the doubt: how far they disagree, in units of the usual."""
    every = jax.vmap(motion.forecast, (0, None, None, None))(members.motions, members.frame, state, action)
    means = jax.vmap(motion.expected)(every)
    # A feature that is hard to foresee in any case should not drown out the others.
    scatter = jnp.sqrt((means - state).var(axis=0) / members.usual_doubt[:-1] ** 2 + 1e-12).mean(-1)
    return every, means, scatter / members.usual_doubt[-1]


def fit_ensemble(motion: Motion, log: Log, size: int, updates: int, random: np.random.Generator) -> Ensemble:
    sequel, scaler = Sequel.of(log), Scaler.fit(log.spec, [log.observations])
    moving = np.flatnonzero(sequel.goes_on)
    payoff = Payoff(log.spec)

    def motion_problem(states):
        rows = states[moving], log.actions[moving], log.observations[moving + 1]
        return Regression(motion, motion.frame(scaler, *rows), rows, np.ones(len(moving)))

    states, gain = log.observations, None
    problem = motion_problem(states)
    pilot = problem.fit(problem.resample(random), 10, FILTER_UPDATES, random)
    raw = np.roll(states, -1, axis=0) - np.asarray(
        _expected(motion, Fitted(pilot.parameters, problem.frame), states, log.actions)
    )
    q = motion.quantities
    if sensors.is_noisy(raw[:, q], problem.frame.change[q], log):
        gain = sensors.Filter.fit(motion, scaler, log)
        states = gain.estimate(motion, log.observations, sensors.memories(motion, scaler, log))
        problem = motion_problem(states)
    frame = problem.frame
    following = np.where(sequel.goes_on[:, None], np.roll(states, -1, axis=0), states)
    paid = Paid(states, log.actions, following, log.rewards, sequel.terminated, sequel.goes_on | sequel.terminated)
    payoff_frame = payoff.frame(scaler, paid)
    stacked = (
        problem.members(size, updates, random, lambda: None),
        Regression(payoff, payoff_frame, paid, payoff.emphasis(payoff_frame, paid)).members(
            size, updates // 2, random, lambda: None
        ),
    )
    members = Members(*stacked, frame, payoff_frame, gain, np.ones(len(motion.moves) + 1, np.float32))
    rows = random.integers(log.steps, size=DOUBT_ROWS)
    means = np.asarray(_means(motion, members, states[rows], log.actions[rows]))
    scatter = means.std(axis=0)
    usual = np.maximum(np.quantile(scatter, 0.99, axis=0), 0.02 * frame.change)
    level = max(np.quantile((scatter / usual).mean(-1), 0.99), 0.5)
    return Ensemble(
        motion, members._replace(usual_doubt=np.concatenate([usual, [level]]).astype(np.float32)), log, states
    )


@functools.partial(jax.jit, static_argnums=0)
def _means(motion: Motion, members: Members, state: Array, action: Array) -> Array:
    return forecasts(motion, members, state, action)[1]


@functools.partial(jax.jit, static_argnums=0)
def _expected(motion: Motion, fitted: Fitted, state: Array, action: Array) -> Array:
    return motion.expected(motion.forecast(*fitted, state, action))
