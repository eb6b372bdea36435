import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from toys import SMALL, Counter

import outgrow


@pytest.fixture(scope="module")
def policy():
    """Heat when it is cold, unless the room is the cellar. The pressure never changes."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"kelvin": random.normal(290, 5, 600), "room": random.choice(["hall", "cellar"], 600)})
    table["pressure"] = 1013.0
    table["action"] = np.where((table.kelvin < 290) & (table.room == "hall"), "heat", "wait")
    table = table.assign(episode=np.arange(600) // 10, reward=0.0, terminated=np.arange(600) % 10 == 9, truncated=False)
    return outgrow.train("bc", log=table, updates=1500, learning_rate=0.01, **SMALL).policy


def test_raw_observations_in_any_form_give_the_logged_names(policy):
    rows = [[280, "hall", 1013], [280, "cellar", 1013], [300, "hall", 1013]]
    frame = pd.DataFrame(rows, columns=["kelvin", "room", "pressure"])[["room", "pressure", "kelvin"]]
    expected = ["heat", "wait", "wait"]
    assert [policy.predict(row) for row in rows] == expected
    assert [policy.predict(row) for row in frame.to_dict("records")] == expected
    assert [policy.predict(row) for _, row in frame.iterrows()] == expected
    for batch in (rows, frame, frame.to_dict("records"), frame.to_dict("list")):
        assert policy.predict(batch).tolist() == expected


def test_an_unseen_label_or_a_shifted_constant_gets_a_sensible_action(policy):
    assert policy.predict([305, "attic", 1013]) == "wait"
    assert policy.predict([280, "hall", 1015]) == "heat"


def test_a_mask_overrules_the_favourite(policy):
    assert policy.predict([[280, "hall", 1013]] * 2, legal=[[0, 1], [1, 1]]).tolist() == ["wait", "heat"]


@pytest.mark.parametrize(
    ("observation", "legal", "message"),
    [
        ([280, "hall"], None, "Expected 3 features: kelvin, room, pressure"),
        ({"kelvin": 280, "room": "hall"}, None, "no 'pressure'"),
        (["cold", "hall", 1013], None, "cold"),
        ([np.nan, "hall", 1013], None, "NaN"),
        ([280, "hall", 1013], [0, 0], "allows no action"),
        ([280, "hall", 1013], ["heat"], "true or false for each action"),
    ],
)
def test_bad_input_is_refused_clearly(policy, observation, legal, message):
    with pytest.raises(outgrow.InputError, match=message):
        policy.predict(observation, legal)


def test_a_saved_policy_runs_without_jax_or_pickle(policy, tmp_path):
    policy.save(tmp_path / "p.safetensors")
    program = (
        "import sys, outgrow, numpy, pickle; pickle.load = pickle.loads = pickle.Unpickler = None;"
        "print(outgrow.load('p.safetensors').predict([280, 'hall', 1013]), 'jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "heat False\n"


def test_a_file_cut_off_anywhere_gives_a_clear_error(policy, tmp_path):
    policy.save(file := tmp_path / "p.safetensors")
    whole = file.read_bytes()
    for length in range(0, len(whole), 37):
        file.write_bytes(whole[:length])
        with pytest.raises(outgrow.InputError, match="cut off"):
            outgrow.load(file)


def test_a_saved_policy_is_as_readable_as_any_other_file(policy, tmp_path):
    policy.save(tmp_path / "p.safetensors")
    (tmp_path / "other").touch()
    assert (tmp_path / "p.safetensors").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_a_policy_trained_in_an_environment_keeps_the_logs_names():
    rows = pd.DataFrame({"a": [0.0, 0.1], "b": 0.0, "lean": 0.0, "spin": 0.0, "action": [0, 1], "reward": 1, "done": 1})
    training = outgrow.train("bc", log=rows, env="CartPole-v1", updates=300, eval_share=0, learning_rate=0.01, **SMALL)
    assert training.policy.predict(rows).tolist() == [0, 1]
    assert "in this order: a, b, lean, spin" in str(training)


def test_a_mask_inside_the_observation_is_obeyed():
    class Shifting(Counter):
        observation_space = spaces.Dict(x=Counter.observation_space, action_mask=spaces.MultiBinary(2))

        def reset(self, seed=None, options=None):
            count = super().reset(seed=seed)[0]
            self.shown = {"x": count, "action_mask": self.np_random.permutation([0, 1])}
            return self.shown, {}

        def step(self, action):
            return self.shown, 0.0, True, False, {}

    log = outgrow.collect(lambda seen: seen["action_mask"].argmax(), env=Shifting, steps=20)
    policy = outgrow.train("bc", log=log, updates=16, **SMALL).policy
    shown = [{"x": [0], "action_mask": mask} for mask in ([1, 0], [0, 1])]
    assert [policy.predict(one) for one in shown] == policy.predict(shown).tolist() == [0, 1]
