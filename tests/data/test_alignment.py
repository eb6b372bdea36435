from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toys import Aim, Fork, Nested, make_log

import outgrow
from outgrow.data.alignment import align
from outgrow.environments.opening import open_env


def table(**columns):
    return pd.DataFrame({"episode": [0, 1], **columns, "reward": 0.0, "terminated": True, "truncated": False})


@pytest.mark.parametrize("options", [{}, {"categorical": ["state"]}])
def test_labels_and_actions_take_the_environments_codes(options):
    log = align(outgrow.read_log(table(state=[13, 11], action=[2, 0]), **options), open_env(Fork).spec)
    assert log.observations.ravel().tolist() == [3, 1]
    assert log.actions.tolist() == [2, 0]
    assert "never takes these actions of the environment: 1" in log.notes[-1]


def test_a_dicts_features_are_paired_by_name_and_never_by_position():
    spec, rest = open_env(Nested).spec, {f"rest_0_{index}": index / 10 for index in range(4)}
    log = align(outgrow.read_log(table(**rest, Door=[2, 1], action=[6, 5])), spec)
    np.testing.assert_allclose(log.observations[0], [1, 0, 0.1, 0.2, 0.3])
    assert log.actions.tolist() == [1, 0]
    with pytest.raises(outgrow.InputError, match="Give the columns those names"):
        align(outgrow.read_log(table(**rest, gate=[2, 1], action=[6, 5])), spec)


def test_whole_amounts_are_continuous_if_the_environment_says_so():
    assert align(outgrow.read_log(table(x=0.5, action=[7, 2])), open_env(Aim).spec).actions.tolist() == [[7], [2]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": 10, "b": 10, "action": 0}, "has 2 features"),
        ({"state": [10, 14], "action": 0}, "step 2.*from 10 to 13"),
        ({"state": "dry", "action": 0}, "text in 'state'"),
        ({"state": 10, "action": [0, 3]}, "actions 3, which the environment lacks"),
        ({"state": 10, "action": 0.5}, "continuous actions"),
    ],
)
def test_a_log_of_another_task_is_refused(columns, message):
    with pytest.raises(outgrow.InputError, match=message):
        align(outgrow.read_log(table(**columns)), open_env(Fork).spec)


def test_the_fingerprint_follows_the_content():
    log = make_log([[(0, 0, 1)]])
    assert log.fingerprint() == replace(log, notes=("read from elsewhere",)).fingerprint()
    assert log.fingerprint() != make_log([[(0, 0, 2)]]).fingerprint()
