"""One small made-up log, for saving in many ways."""

import numpy as np
import pandas as pd

from outgrow.data.log import Ending

LENGTHS = [5, 9, 9, 3, 9, 7]
ENDINGS = [Ending.TRUNCATED if length == 9 else Ending.TERMINATED for length in LENGTHS]
EPISODE = np.repeat(range(len(LENGTHS)), LENGTHS)
STEP = np.concatenate([range(length) for length in LENGTHS])
DONE = np.diff(EPISODE, append=-1) != 0
_random = np.random.default_rng(0)
# Sixteenths are exact in every format.
_visited = (_random.integers(-99, 99, (len(STEP) + len(LENGTHS), 2)) / 16).astype(np.float32)
STATE, NEXT_STATE = (_visited[np.arange(len(STEP)) + EPISODE + ahead] for ahead in (0, 1))
ACTION = _random.integers(3, size=len(STEP))
REWARD = _random.integers(-40, 40, len(STEP)) / 4


def frame(**changes):
    """The plain table. A change of None removes a column."""
    limited = np.repeat(LENGTHS, LENGTHS) == 9
    columns = {"episode": EPISODE, "x": STATE[:, 0], "y": STATE[:, 1], "action": ACTION, "reward": REWARD}
    columns |= {"terminated": DONE & ~limited, "truncated": DONE & limited} | changes
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


def arrays(**changes):
    return {"obs": STATE, "actions": ACTION, "rewards": REWARD, "dones": DONE} | changes


def episodes():
    """Each episode's arrays, with one more observation than actions."""
    return [
        {"obs": np.vstack([STATE[rows], NEXT_STATE[rows][-1]]), "actions": ACTION[rows], "rewards": REWARD[rows]}
        for rows in np.split(np.arange(len(STEP)), np.cumsum(LENGTHS)[:-1])
    ]


def assert_is_sample(log, *, finals=False):
    assert (log.lengths.tolist(), log.endings.tolist()) == (LENGTHS, ENDINGS)
    assert log.spec.actions == (0, 1, 2)
    for found, expected in ((log.observations, STATE), (log.actions, ACTION), (log.rewards, REWARD)):
        np.testing.assert_array_equal(found, expected)
    if finals:
        np.testing.assert_array_equal(log.final_observations, NEXT_STATE[DONE])
