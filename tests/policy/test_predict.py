from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from untrained import NETWORKS, NUMBERS, SPECS, raw_rows, untrained_policy

import outgrow
from outgrow.core.spec import UNSEEN, Feature
from outgrow.environments.spaces import spec_of

pl = pytest.importorskip("polars")

ROOMS = replace(NUMBERS, features=(Feature("x"), Feature("room", ("cellar", "hall")), Feature("y")))
FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas rows": lambda columns: [row for _, row in pd.DataFrame(columns).iterrows()],
    "polars": pl.DataFrame,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "structured array": lambda columns: pd.DataFrame(columns).to_records(),
}
frames = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("task", SPECS)
def test_one_observation_gets_the_action_that_it_gets_in_a_batch(task, network):
    spec = SPECS[task]
    single, batched = (untrained_policy(spec, centre=1000, spread=2, **NETWORKS[network]) for _ in range(2))
    rows = raw_rows(spec, 100, np.random.default_rng(1))
    expected = [batched.predict(row[None])[0] for row in rows]
    np.testing.assert_allclose([single.predict(row) for row in rows], expected, atol=1e-4)


@frames
@pytest.mark.parametrize("spec", [NUMBERS, ROOMS], ids=["numbers", "text"])
def test_columns_go_by_name_whatever_their_order_and_company(frame, spec):
    random = np.random.default_rng(1)
    columns = {
        feature.name: (random.choice(feature.categories, 50) if feature.categories else random.normal(size=50)).tolist()
        for feature in spec.features
    }
    policy = untrained_policy(spec)
    expected = policy.predict(list(zip(*columns.values(), strict=True))).tolist()
    assert len(set(expected)) > 1
    assert policy.predict(frame(dict(reversed(columns.items())))).tolist() == expected
    assert policy.predict(frame({"note": ["fine"] * 50} | columns)).tolist() == expected


@frames
@pytest.mark.parametrize("nested", [False, True])
def test_a_missing_column_is_refused_although_another_could_take_its_place(frame, nested):
    space = spaces.Tuple([spaces.Box(0, 1, ())] * 2) if nested else spaces.Box(0, 1, (2,))
    policy = untrained_policy(spec_of(space, spaces.Discrete(2), masked=False))
    with pytest.raises(outgrow.InputError, match=r"has no 'obs_1'\. Expected 2 features: obs_0, obs_1"):
        policy.predict(frame({"obs_0": [0.5], "other": [0.5]}))


@frames
def test_numbered_features_may_come_as_one_column_of_vectors(frame):
    spec = replace(NUMBERS, features=tuple(map(Feature, ("obs_0", "obs_1", "fuel"))))
    assert spec.encode(frame({"fuel": [5, 6], "obs": [[1, 2], [3, 4]]})).tolist() == [[1, 2, 5], [3, 4, 6]]
    with pytest.raises(outgrow.InputError, match="'obs' must hold vectors of 2"):
        spec.encode(frame({"fuel": [5, 6], "obs": [[1, 2, 0], [3, 4, 0]]}))


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.zeros(6), r"shape is \(6,\)"),
        (np.zeros((3, 2)), r"shape is \(3, 2\)"),
        (np.zeros((2, 2, 3)), r"shape is \(2, 2, 3\)"),
        (None, "Expected 3 features"),
        ([[1, 2, 3], [1, 2]], "Expected 3 features"),
        ({"a": [1, 2], "b": [1, 2], "c": 3}, r"'c' has the shape \(\), and 'a' has \(2,\)"),
        (dict.fromkeys("abc", np.zeros((2, 2))), "'a' has the shape"),
        ([dict.fromkeys("abc", (1, 2))], "shape"),
        (pd.DataFrame([[1, 2, 3, 4]], columns=list("abcb")), "'b' has the shape"),
        (pl.DataFrame({"a": [1, 2], "b": [1, None], "c": [1, 2]}), "Row 2 of the batch holds NaN .* in 'b'"),
        ([[1, 2, 3], [1, 2, np.inf]], "Row 2 .* in 'c'"),
        ([1e300, 2, 3], "too large to use, in 'a'"),
        ([1, 3e38, 3], "too large to use, in 'b'"),
        ([1, 2, 10**400], "too large"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_wrong_shape_or_a_bad_cell_is_refused_and_named(observation, message):
    with pytest.raises(outgrow.InputError, match=message):
        untrained_policy(NUMBERS, spread=0.1).predict(observation)


@pytest.mark.parametrize(
    ("labels", "given", "code"),
    [
        ((1, 7), "7", 1),
        ((1, 7), " 7.0", 1),
        ((0.1, 0.2), np.float32(0.2), 1),
        ((0.1, 0.2), "0.2", 1),
        (("7", "a"), 7, 0),
        (("7", "a"), "a ", 1),
        ((2**60, 2**60 + 1), str(2**60 + 1), 1),
        ((2**60, 2**61), 2**60 + 1, UNSEEN),
        (("1.1", "a"), "1.10", UNSEEN),
        ((1, 7), "seven", UNSEEN),
    ],
)
def test_a_label_is_known_as_text_or_float32_too(labels, given, code):
    assert replace(NUMBERS, features=(Feature("x", labels),)).encode({"x": given}).tolist() == [code]


def test_a_refused_call_leaves_the_memory_and_the_callers_array_alone():
    refused, unbroken = (untrained_policy(SPECS["numbers and labels"], lstm=4) for _ in range(2))
    rows = np.random.default_rng(1).normal(size=(50, 3)).astype(object)
    before = rows.copy()
    for row in rows:
        with pytest.raises(outgrow.InputError, match="true or false for each action"):
            refused.predict(-9 * row, legal=[[1, 0], [1]])
        assert refused.predict(row) == unbroken.predict(row)
    assert (rows == before).all()
