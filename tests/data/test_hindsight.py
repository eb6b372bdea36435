"""Bookkeeping under an unusual name never becomes a feature silently, and real inputs are not mistaken for it."""

import numpy as np
import pandas as pd
import pytest
from sample_steps import DONE, EPISODE, NEXT_STATE, REWARD, STATE, STEP, assert_is_sample, frame

from outgrow import read_log

ROWS = np.arange(len(STEP))
TOTAL = pd.Series(REWARD).groupby(EPISODE).cumsum()
TO_COME = [sum(0.9 ** (ROWS - row) * REWARD * (row <= ROWS) * (EPISODE[row] == EPISODE)) for row in ROWS]
LEFT_OUT = {
    "x'": NEXT_STATE[:, 0],
    "y after": NEXT_STATE[:, 1],
    "G": np.round(TO_COME, 3),
    "score": TOTAL,
    "game_over": DONE,
    "created_at": 1.7e9 + 600 * ROWS,
    "event": [f"e{row}" for row in ROWS],
}
DOUBTFUL = {"x_next_hour": NEXT_STATE[:, 0], "budget": TO_COME, "wear": ROWS, "day": STEP + 1, "last_day": DONE}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_a_column_is_left_out_if_name_and_values_agree(name):
    table = frame(**{name: LEFT_OUT[name]})
    log = read_log(table)
    assert_is_sample(log)
    assert log.notes[0].startswith("Left out for looking like")
    assert read_log(table, features=["x", name]).spec.feature_names == ("x", name)


@pytest.mark.parametrize("name", DOUBTFUL)
def test_values_alone_give_only_a_note(name):
    log = read_log(frame(**{name: DOUBTFUL[name]}))
    assert log.spec.feature_names == ("x", "y", name)
    assert f": {name}. If the policy" in log.notes[0]


def test_a_name_alone_a_score_so_far_and_stacked_frames_pass():
    stack = list(np.column_stack([STATE[:, 0], NEXT_STATE[:, 0]]))
    log = read_log(frame(x=None, y=None, x_after=STATE[:, 1], score=TOTAL - REWARD, obs=stack))
    assert (log.spec.feature_names, log.notes) == (("x_after", "score", "obs_0", "obs_1"), ())
