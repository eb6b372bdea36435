"""From a user's table to the deployed model."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st
from toys import SMALL, Counter
from untrained import NUMBERS, untrained_policy

import outgrow
from outgrow.core.spec import Feature

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnx")

X = np.tile([0.0, 1.0], 100)
HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "{{ 7 * 7 }} $\\frac$",
    "'; DROP TABLE log; --",
]


def table(**columns):
    return pd.DataFrame(columns).assign(reward=0.0, terminated=True)


def deployed(tmp_path, log, **options):
    """The policy as its run folder has it, and a function from rows to the exported model's outputs."""
    training = outgrow.train("bc", log=log, updates=800, learning_rate=0.01, eval_share=0, **SMALL, **options)
    training.policy.save(file := tmp_path / "policy.safetensors")
    session = onnxruntime.InferenceSession(outgrow.export(file, tmp_path / "policy.onnx").file)
    return training, outgrow.load(file), lambda rows: session.run(None, {"features": np.float32(rows)})


def test_actions_that_the_log_never_took_keep_their_place_and_name(tmp_path):
    class FourActions(Counter):
        action_space = spaces.Discrete(4, start=1)

    training, policy, model = deployed(tmp_path, table(x=X, action=(1 + 2 * X).astype(int)), env=FourActions)
    action, chances = model([[0], [1]])
    assert action.tolist() == policy.predict([[0], [1]]).tolist() == [1, 3]
    assert chances.shape == (2, 4)
    assert "never takes these actions of the environment: 2, 4" in str(training)


def test_whole_amounts_stay_continuous(tmp_path):
    _, policy, model = deployed(tmp_path, table(x=X, action_0=14 - 4 * X, action_1=6 + 2 * X))
    action = model([[0], [0.5], [1]])[0]
    np.testing.assert_allclose(action, policy.predict([[0], [0.5], [1]]), rtol=1e-5)
    np.testing.assert_allclose(action[::2], [[14, 6], [10, 8]], atol=0.2)
    assert 10.2 < action[1, 0] < 13.8


def test_columns_that_were_constant_may_drift_a_little(tmp_path):
    log = table(x=1000 + X, zero=0.0, pressure=1013.0, action=np.where(X, "wait", "heat"))
    _, policy, model = deployed(tmp_path, log)
    drifted = [[1000, 0.01, 1015], [1001, -0.01, 1011]]
    action, chances = model(drifted)
    assert action.tolist() == policy.predict(drifted).tolist() == ["heat", "wait"]
    np.testing.assert_allclose(chances, model([[1000, 0, 1013], [1001, 0, 1013]])[1], atol=0.01)


# NumPy's arrays of text drop a closing NUL.
NAMES = st.lists(
    st.text(max_size=8).map(lambda text: text.rstrip("\0")) | st.sampled_from([*HOSTILE, "features", "$array", "a_0"]),
    min_size=3,
    max_size=3,
    unique=True,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(NAMES)
@example(["\0a", "\n\x1b[2J", "action"])
def test_any_text_can_name_a_column_a_label_or_an_action(tmp_path_factory, names):
    features = (Feature(names[0], tuple(names)), *map(Feature, names[1:]))
    folder = tmp_path_factory.mktemp("names")
    untrained_policy(replace(NUMBERS, features=features, actions=tuple(names))).save(folder / "policy.safetensors")
    export = outgrow.export(folder, folder / "policy.onnx")
    session = onnxruntime.InferenceSession(export.file)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["features"] == metadata["actions"] == metadata["labels"][names[0]] == names
    assert (export.inputs, export.outputs) == (["features"], ["action", "probabilities"])
    assert all(line.isprintable() for line in str(export).split("\n"))
    policy = outgrow.load(folder)
    rows = np.column_stack([np.arange(30) % 3, np.random.default_rng(0).normal(0, 3, (30, 2))]).astype(np.float32)
    named = [dict(zip(names, [names[int(row[0])], *row[1:]], strict=True)) for row in rows]
    expected = list(map(policy.predict, named))
    assert session.run(["action"], {"features": rows})[0].tolist() == policy.predict(named).tolist() == expected


def test_hostile_column_names_stay_text_in_the_report(tmp_path):
    log = table(**dict.fromkeys(HOSTILE, X), action=X.astype(int))
    outgrow.train("bc", log=log, env="CartPole-v1", updates=16, eval_share=0, out=tmp_path, **SMALL)
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert all(name in page.get_text() for name in HOSTILE)
    assert (len(page("script")), len(page("img"))) == (0, 1)
