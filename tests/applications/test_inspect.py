import io
import sys

import numpy as np
import pandas as pd
import pytest
from sample_steps import ACTION, DONE, NEXT_STATE, frame

import outgrow
from outgrow.cli import main


def repeated(**changes):
    return pd.concat([frame(**changes)] * 4)


def threshold_rule(epsilon):
    random = np.random.default_rng(0)
    x, explores = random.normal(size=2000), random.random(2000) < epsilon
    return pd.DataFrame({"x": x, "action": (x > 0) ^ explores, "reward": x, "done": True})


def test_each_column_has_its_role_and_each_kind_of_end_its_count():
    nexts = {"next_x": NEXT_STATE[:, 0], "next_y": NEXT_STATE[:, 1]}
    summary = outgrow.inspect(frame(terminated=None, truncated=None, done=DONE, seed=7, **nexts)[:-1])
    assert summary.endings == {"terminated": 2, "truncated": 3, "unfinished": 1}
    assert summary.action_counts == np.bincount(ACTION[:-1]).tolist()
    assert summary.columns == {
        **{name: name for name in ("episode", "action", "reward", "done")},
        **{"x": "feature", "y": "feature", "next_x": "next state", "next_y": "next state", "seed": "left out"},
    }


@pytest.mark.parametrize(
    ("table", "prospect"),
    [
        (threshold_rule(0.03), "no obstacle found"),
        (frame(), "has 6 finished episodes"),
        (repeated(reward=None), "not without rewards"),
        (repeated(reward=0), "nothing says what better means"),
        (threshold_rule(0), "one action in each state"),
        (repeated(action_prob=1.0), "one action in each state"),
    ],
)
def test_it_says_whether_the_log_can_support_improvement(table, prospect):
    assert prospect in str(outgrow.inspect(table))


def test_a_name_outside_the_terminals_encoding_is_escaped(tmp_path, monkeypatch):
    frame(速度=1).to_csv(tmp_path / "log.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    main(["inspect", str(tmp_path / "log.csv")])
    assert rb"\u901f\u5ea6" in printed.getvalue()
