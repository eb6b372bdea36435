"""A five-state task with known values, for the estimates from a log."""

import numpy as np

from outgrow.core.spec import Feature, Spec
from outgrow.data.log import Ending, Log

STATES, LIMIT, SLIP = 5, 12, 0.2
MOVES = np.zeros((STATES, 2, STATES))
for state in range(STATES):
    MOVES[state, 0, max(state - 1, 0)] = 1
    MOVES[state, 1, min(state + 1, STATES - 1)] += 1 - SLIP
    MOVES[state, 1, state] += SLIP
REWARDS = np.array([[0.2, 0], [0, 0], [0, 0], [0, 0], [0, 1]])
"""Going left pays a little at once, and going right pays well at the far end."""
RIGHT_ALWAYS = np.tile([0.0, 1.0], (STATES, 1))
WAVERING = np.tile([0.4, 0.6], (STATES, 1))


def value(policy):
    values = np.zeros(STATES)
    for _ in range(LIMIT):
        values = (policy * (REWARDS + MOVES @ values)).sum(axis=1)
    return values[0]


def chain_log(teacher=WAVERING, episodes=600, seed=0, blur=0.0, with_chances=False):
    """With `blur`, the state is a noisy number, so no two observations are equal."""
    random, state, rows = np.random.default_rng(seed), np.zeros(episodes, int), []
    for _ in range(LIMIT):
        action = (random.random(episodes) < teacher[state, 1]).astype(int)
        rows.append((state, action))
        state = (MOVES[state, action].cumsum(axis=1) < random.random((episodes, 1))).sum(axis=1)
    states, actions = np.transpose(rows, (1, 2, 0)).reshape(2, -1)
    return Log(
        spec=Spec((Feature("place"),), (0, 1)),
        observations=np.float32(states + blur * random.normal(size=len(states)))[:, None],
        actions=actions.astype(np.int32),
        rewards=np.float32(REWARDS[states, actions]),
        lengths=np.full(episodes, LIMIT),
        endings=np.full(episodes, Ending.TRUNCATED, np.int8),
        final_observations=np.full((episodes, 1), np.nan, np.float32),
        probabilities=np.float32(teacher[states, actions]) if with_chances else None,
    )


def table_of(policy):
    return np.eye(2)[policy.predict(np.arange(STATES)[:, None])]
