import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from toys import SMALL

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
