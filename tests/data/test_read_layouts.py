"""Columns get the right roles, and rows the right episodes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from outgrow.core.errors import InputError
from outgrow.core.spec import Feature, Spec
from outgrow.data.log import Ending
from outgrow.data.reader import read_log

TERMINATED, TRUNCATED, UNFINISHED = Ending
PLAIN = "episode,x,action,reward,terminated,truncated"
VECTOR = "episode,x,action_0,action_1,reward"
PUBLIC = Path(__file__).parents[3] / "shared" / "data" / "logs"
needs_public_logs = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public logs are not beside the repository")


@pytest.fixture
def read(tmp_path):
    def read(header, rows, **options):
        path = tmp_path / "log.csv"
        path.write_text("\n".join([header, *rows.split()]) + "\n", encoding="utf-8")
        return read_log(path, **options)

    return read


def test_each_reward_stays_with_its_own_action(read):
    log = read(PLAIN, "0,0.5,3,3,0,0 0,1.5,0,0,1,0 1,2.5,2,2,0,1")
    assert log.spec.actions == (0, 2, 3)
    assert {type(action) for action in log.spec.actions} == {int}
    assert [log.spec.actions[action] for action in log.actions] == log.rewards.tolist() == [3, 0, 2]
    assert log.observations.tolist() == [[0.5], [1.5], [2.5]]
    assert np.isnan(log.final_observations).all()
    assert log.notes == ()
    assert read_log(log) is log


def test_rewards_logged_a_row_late_need_the_option(read):
    table = "episode,x,action,reward", "0,1,3, 0,2,5,3 0,3,,5 1,4,7, 1,5,,7"
    with pytest.raises(InputError, match="--reward-on-next-row"):
        read(*table)
    log = read(*table, reward_on_next_row=True)
    assert [log.spec.actions[action] for action in log.actions] == log.rewards.tolist() == [3, 5, 7]
    assert log.final_observations.tolist() == [[3], [5]]


def test_both_flags_mean_terminal_and_short_episodes_keep_every_step(read):
    log = read(PLAIN, "0,1,0,1,1,1 1,2,0,1,0,1 2,3,0,1,0,0 2,4,0,1,1,0")
    assert log.lengths.tolist() == [1, 1, 2]
    assert log.endings.tolist() == [TERMINATED, TRUNCATED, TERMINATED]


def test_episodes_without_a_flag_are_unfinished_wherever_they_lie(read):
    log = read(PLAIN, "0,1,0,1,0,1 1,2,0,5,0,0 2,3,0,2,0,1 3,4,0,9,0,0")
    assert log.endings.tolist() == [TRUNCATED, UNFINISHED, TRUNCATED, UNFINISHED]
    assert log.finished_returns.tolist() == [1, 2]
    assert "2 episodes had no recorded end" in log.notes[0]


@pytest.mark.parametrize(
    ("flags", "ends", "expected"),
    [
        ([], [[]] * 4, [TRUNCATED, TERMINATED, TRUNCATED, TERMINATED]),
        (["done"], [[1], [1], [1], [0]], [TRUNCATED, TERMINATED, TRUNCATED, UNFINISHED]),
        (["terminal"], [[0], [1], [1], [0]], [TRUNCATED, TERMINATED, TERMINATED, UNFINISHED]),
        (["timeouts"], [[1], [0], [1], [0]], [TRUNCATED, TERMINATED, TRUNCATED, UNFINISHED]),
        (["done", "truncated"], [[1, 1], [1, 0], [1, 0], [0, 0]], [TRUNCATED, TERMINATED, TERMINATED, UNFINISHED]),
        (["done", "terminated"], [[1, 0], [1, 1], [1, 1], [0, 0]], [TRUNCATED, TERMINATED, TERMINATED, UNFINISHED]),
    ],
)
def test_ends_are_inferred_from_the_flags_there_are(flags, ends, expected):
    frame = pd.DataFrame({"episode": np.repeat(range(4), [4, 2, 4, 1]), "x": 0.5, "action": 0, "reward": 1})
    frame[flags] = 0
    frame.loc[[3, 5, 9, 10], flags] = np.array(ends, int)
    log = read_log(frame)
    assert log.endings.tolist() == expected
    assert log.notes


@pytest.mark.parametrize("lengths", [[3, 5, 2], [1, 1, 1], [2, 2, 2, 3, 3]])
def test_lengths_that_do_not_pile_up_show_no_time_limit(lengths):
    frame = pd.DataFrame({"episode": np.repeat(range(len(lengths)), lengths), "x": 0.5, "action": 0, "reward": 1})
    assert set(read_log(frame).endings) == {TERMINATED}


def test_a_missing_closing_row_is_named_and_shifts_nothing(read):
    log = read("episode,x,action,reward", "0,1,0,1 0,2,, 1,3,0,1 2,4,0,1 2,5,0,1 2,6,NA,NA")
    assert log.observations[:, 0].tolist() == [1, 3, 4, 5]
    np.testing.assert_array_equal(log.final_observations[:, 0], [2, np.nan, 6])
    assert log.endings.tolist() == [TERMINATED, UNFINISHED, TERMINATED]
    assert "first after row 3 (line 4)" in " ".join(log.notes)


def test_next_states_give_final_observations_and_share_the_labels(read):
    log = read("state,action,reward,next_state,done", "7,0,1,5,0 5,0,1,9,1 7,0,1,,1", categorical=["state"])
    assert log.spec.features == (Feature("state", (5, 7, 9)),)
    np.testing.assert_array_equal(log.final_observations[:, 0], [2, np.nan])


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (PLAIN, "0,1,0,1,0,0 1,3,0,1,0,0 0,2,0,1,1,0 1,4,0,1,0,1"),
        (PLAIN + ",step", "b,4,0,1,0,1,1 a,2,0,1,1,0,1 b,3,0,1,0,0,0 a,1,0,1,0,0,0"),
        (
            PLAIN,
            f"{2**53},1,0,1,0,0 {2**53 + 1},3,0,1,0,0 {2**53},2,0,1,1,0 {2**53 + 1},4,0,1,0,1",
        ),
    ],
)
def test_interleaved_and_shuffled_rows_are_put_in_order(read, header, rows):
    log = read(header, rows)
    assert log.observations[:, 0].tolist() == [1, 2, 3, 4]
    assert log.endings.tolist() == [TERMINATED, TRUNCATED]


def test_joined_logs_may_use_their_ids_again(read):
    assert read(PLAIN, "0,1,0,1,0,0 0,2,0,1,1,0 1,3,0,1,1,0 " * 2).lengths.tolist() == [2, 1, 2, 1]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (PLAIN, "0,1,0,1,1,0 0,2,0,1,1,0", r"row 1 .*terminated.*same episode id"),
        (PLAIN, "0,1,0,1,0,0 0,2,,,0,0 0,3,0,1,1,0", r"row 2 .*not an action"),
        (PLAIN, "0,1,0,1,0,0 0,2,,1,1,0", r'row 2 .*"action": an empty cell'),
        (PLAIN + ",step", "0,1,0,1,0,0,0 0,1,0,1,0,0,0 0,2,0,1,1,0,1", r"row 2 .*repeats"),
        (PLAIN + ",step", "0,1,0,1,0,0,0 0,1,0,1,0,0,1 0,2,0,1,1,0,3", r"row 3 .*gap"),
        ("episode,t,x,action,reward", "0,1,1,0,1 0,0,2,0,1", r"row 2 .*earlier"),
        ("episode,time,x,action,reward", "0,2024-05-02,1,0,1 0,2024-05-01,2,0,1", r"row 2 .*earlier"),
        ("step,x,action,reward,done", "0,1,0,1,0 0,2,0,1,0 1,3,0,1,1", r"row 2 .*goes back"),
        ("episode,x,action,reward", "0,1,0,1 1,2,0,1 0,3,0,1", r"row 3 .*comes back"),
        ("x,action,reward,next_x,done", "1,0,1,2,0 7,0,1,8,0 2,0,1,3,1", r"row 1 .*step after it"),
        ("x,action,reward", "1,0,1", "where episodes end"),
        (PLAIN + ",legal", "0,1,0.5,1,1,0,0.5", "legal actions, but .* continuous"),
        (PLAIN, '0,1,"[14.,6.]",1,0,0 0,1,"[14.]",1,1,0', r'row 2 .*"action".* not a list of 2 numbers'),
        (VECTOR, "0,1,0,1,1 0,2,1,0,1 0,3,,,", "action_0, action_1 .*one-hot"),
        (VECTOR + ",legal", "0,1,14,6,1,14", "legal actions, but .* continuous"),
        (VECTOR, "0,1,14,6,1 0,2,14,left,1", r"row 2 .*action_1.*'left' is not a number"),
        (VECTOR, "0,1,14,6,1 0,2,14,1e30,1", r"row 2 .*action_1.*too large"),
        (VECTOR, "0,1,14,6,1 0,2,,6,", r"row 2 .*an empty cell"),
        (VECTOR, "0,1,,, 0,2,14,6,1", r"row 1 .*not an action"),
        (VECTOR + ",Action 1", "0,1,14,6,1,6", "same entry"),
        ("episode,x,action_0,profit", "0,1,14,2", "no reward column.*profit.*--reward-column"),
        ("episode,x,move,reward", "0,1,0,1", "no action column.*episode, x, move, reward"),
        ("episode,action,reward", "0,0,1", "no feature"),
        ("episode,x,x,action,reward", "0,1,2,0,1", "more than one column called x"),
        ("episode,x,action,Action,reward", "0,1,2,0,1", "more than one action"),
        (PLAIN + ",legal", "0,1,0,1,1,0,1|2", "not among that row's legal"),
        (PLAIN + ",legal", '0,1,0,1,1,0,"[1,0,1]"', "not a list of different actions"),
        (PLAIN + ",outgrow_format", "0,1,0,1,1,0,2", "format version 2"),
        ("renamed,outgrow_format", "0,2", "format version 2"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_refused(read, header, rows, message):
    with pytest.raises(InputError, match=message):
        read(header, rows)


def test_numbered_action_columns_are_continuous_even_when_whole(read):
    log = read("episode,x,action_10,action2,reward", "0,1,6,14,1 0,2,8,10,1 0,3,,,")
    assert (log.actions.dtype, log.actions.tolist()) == (np.float32, [[14, 6], [10, 8]])
    assert log.spec == Spec((Feature("x"),), ("action2", "action_10"), bounds=((10, 14), (6, 8)))
    assert type(log.spec.bounds[0][0]) is float
    assert log.final_observations.tolist() == [[3]]
    assert read("episode,x,action_0,reward", "0,1,1,1").spec.continuous
    assert read(VECTOR, "0,1,14,6, 0,2,,,5", reward_on_next_row=True).rewards.tolist() == [5]


@pytest.mark.parametrize("option", ["categorical", "features"])
def test_an_entry_of_the_action_has_no_other_use(read, option):
    with pytest.raises(InputError, match="cannot be"):
        read(VECTOR, "0,1,14,6,1", **{option: ["action_1"]})


def test_an_action_column_outranks_numbered_ones(read):
    log = read(VECTOR + ",action", "0,1,0,1,1,1 0,2,1,0,1,0")
    assert log.spec == Spec((Feature("x"),), (0, 1))
    assert "action_0, action_1" in log.notes[-1]


def test_fractions_are_continuous_unless_called_categorical(read):
    table = PLAIN, "0,1,0.5,1,0,0 0,2,-1,1,1,0"
    log = read(*table)
    assert (log.actions.tolist(), log.spec.actions, log.spec.bounds) == ([[0.5], [-1]], ("action",), ((-1, 0.5),))
    assert "continuous" in log.notes[0]
    assert read(*table, categorical=["action"]).spec == Spec((Feature("x"),), (-1, 0.5))


def test_labels_and_numbered_families(read):
    table = "episode,obs_10,zone,obs_2,gear,obs_1,grid,action,reward", "0,10,b,2,5,1,3_4,up,1 0,10,a,2,3,1,1_2,down,1"
    log = read(*table, categorical="GEAR")
    assert log.spec.feature_names == ("obs_1", "zone", "obs_2", "gear", "obs_10", "grid")
    assert [feature.categories for feature in log.spec.features] == [
        None,
        ("a", "b"),
        None,
        (3, 5),
        None,
        ("1_2", "3_4"),
    ]
    assert log.observations.tolist() == [[1, 1, 2, 1, 10, 1], [1, 0, 2, 0, 10, 0]]
    assert log.spec.actions == ("down", "up")
    with pytest.raises(InputError, match='--categorical names "gears"'):
        read(*table, categorical=["gears"])


@pytest.mark.parametrize(
    "cell", ["[0, 2]", "[0 2]", "0|2", "2;0", "0,2", "(0.0, 2.0)", [0, 2], np.array([2, 0]), {0, 2}]
)
def test_legal_lists_in_their_usual_spellings(cell):
    log = read_log(pd.DataFrame({"episode": 0, "x": 1, "action": [0, 5], "reward": 1, "legal": [cell, "5"]}))
    assert log.spec.masked
    assert log.spec.actions == (0, 2, 5)
    assert log.legal.tolist() == [[True, True, False], [False, False, True]]


def test_legal_lists_of_names():
    legal = ["['go on', 'stop']", "go on", "go on | wait"]
    log = read_log(pd.DataFrame({"episode": 0, "x": 1, "action": "go on", "reward": 1, "legal": legal}))
    assert log.spec.actions == ("go on", "stop", "wait")
    assert log.legal.tolist() == [[True, True, False], [True, False, False], [True, False, True]]


def test_bookkeeping_is_left_out_and_named_unless_asked_for():
    extra = ["Unnamed: 0", "step", "timestamp", "episode_name", "next_obs", "logits", "return", "value_target"]
    frame = pd.DataFrame({"episode": 0, "x": 1, "action": 0, "reward": 1} | {name: [0, 1] for name in extra})
    frame["seen"] = pd.to_datetime(["2024-05-01", "2024-05-02"])
    log = read_log(frame)
    assert log.spec.feature_names == ("x",)
    assert ", ".join([*extra, "seen"]) in log.notes[-1]
    assert read_log(frame, features=["step", "x"]).observations.tolist() == [[0, 1], [1, 1]]
    with pytest.raises(InputError, match="cannot be a feature"):
        read_log(frame, features=["reward"])


def test_a_frame_keeps_what_its_types_and_index_say():
    frame = pd.DataFrame(
        {
            "episode": [0, 0],
            "step": [1, 0],
            "gear": pd.Categorical([5, 3]),
            "on": [True, False],
            "action": pd.array([1, 0], "Int64"),
            "reward": [1.0, 2.0],
        }
    )
    log = read_log(frame.set_index(["episode", "step"]))
    assert log.spec.features == (Feature("gear", (3, 5)), Feature("on"))
    assert log.observations.tolist() == [[0, 0], [1, 1]]


@needs_public_logs
def test_coach_log_as_it_is():
    log = read_log(PUBLIC / "acrobot_coach" / "acrobot_dataset.csv")
    assert (log.episodes, log.steps, round(log.returns.mean(), 1)) == (30, 9804, -326.2)
    assert log.spec.feature_names == tuple(f"state_feature_{index}" for index in range(6))
    assert ((log.endings == TRUNCATED) == (log.lengths == 500)).all()
    assert np.isfinite(log.final_observations).all()
    assert "time limit" in log.notes[0]


@needs_public_logs
def test_taxi_log_with_one_done_column():
    log = read_log(PUBLIC / "taxi_hood" / "taxi_q_medium_dataset.csv", categorical=["state"])
    assert (log.episodes, log.steps, round(log.returns.mean(), 2)) == (3500, 82429, -3.73)
    assert ((log.endings == TRUNCATED) == (log.lengths == 200)).all()
    assert log.spec.features[0].categories[int(log.final_observations[-1, 0])] == 85
