"""The teacher's chances are read from the usual columns, and never make a readable log unreadable."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from outgrow.core.errors import InputError
from outgrow.data.reader import read_log
from outgrow.data.writer import write_log


def frame(**columns):
    return pd.DataFrame({"episode": 0, "x": 0.5, "action": [0, 2], "reward": 1} | columns)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Action Prob": [0.25, 1]}, {}),
        ({"action_logp": np.log([0.25, 1])}, {}),
        ({"action_probs": [[0.25, 0.5, 0.25], [0, 0, 1]]}, {}),
        ({"action_probs": ["[0.25 0.5  0.25]", "[0. 0. 1.]"]}, {}),
        ({"mu": [0.25, 1], "propensity": 0.5}, {"probability": "mu"}),
        ({"mu": np.log([0.25, 1])}, {"log_probability": "mu"}),
    ],
)
def test_chances_are_read_and_leave_the_fingerprint_alone(columns, options):
    log = read_log(frame(**columns), **options)
    assert (log.probabilities.dtype, log.probabilities.tolist()) == (np.float32, [0.25, 1])
    assert log.fingerprint() == read_log(frame()).fingerprint()


@pytest.mark.parametrize("cell", [0, 1.5, -0.5, None, "oops"])
def test_a_bad_chance_is_an_error_only_in_a_named_column(cell):
    log = read_log(frame(propensity=[0.5, cell]))
    assert log.probabilities is None
    assert 'row 2 (index 1), column "propensity"' in " ".join(log.notes)
    with pytest.raises(InputError, match=r'row 2 .*column "propensity"'):
        read_log(frame(propensity=[0.5, cell]), probability="propensity")


def test_a_softmax_beside_greedy_actions_is_not_taken_for_their_chances():
    drawn = np.random.default_rng(0).choice(2, 500, p=[0.3, 0.7])
    assert read_log(frame(action=drawn, action_probs="[0.3, 0.7]")).probabilities is not None
    log = read_log(frame(action=[1] * 500, action_probs="[0.3, 0.7]"))
    assert log.probabilities is None
    assert "not drawn" in " ".join(log.notes)


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".safetensors"])
def test_chances_are_written(tmp_path, ending):
    log = read_log(frame(propensity=[0.1, 1]))
    write_log(log, tmp_path / f"log{ending}")
    assert read_log(tmp_path / f"log{ending}").probabilities.tolist() == log.probabilities.tolist()
    with pytest.raises(InputError, match="probability"):
        write_log(replace(log, probabilities=np.zeros(2, np.float32)), tmp_path / f"log{ending}")
