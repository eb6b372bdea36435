"""Files that a release saved open in every later one. Add to tests/stored; never regenerate what is there."""

import pickle
import shutil
from pathlib import Path

import pytest
from toys import always_right

import outgrow
from outgrow.training.run_folder import RunFolder

STORED = Path(__file__).parent / "stored" / "1"
RUNS = {
    "dqfd": {"updates": 300, "steps": 1000},
    "surpass": {"teacher": always_right, "updates": 300, "steps": 1000, "round_steps": 64, "gradient_steps": 4},
}


def train(algorithm, out):
    common = {"log": STORED / "log.safetensors", "env": "Corridor-v0", "hidden": [4], "n_envs": 2, "buffer_size": 64}
    return outgrow.train(algorithm, learning_rate=0.02, batch_size=16, out=out, **common, **RUNS[algorithm])


@pytest.mark.parametrize("name", ["log.safetensors", "log.parquet", "log.csv"])
def test_a_log_opens(name):
    summary = outgrow.inspect(STORED / name)
    assert (summary.steps, summary.episodes, summary.features, summary.actions) == (60, 6, ["obs_0"], [0, 1])


@pytest.mark.parametrize("algorithm", RUNS)
def test_a_policy_opens_without_pickle(monkeypatch, algorithm):
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    assert outgrow.load(STORED / algorithm).predict([[0], [4], [7]]).tolist() == [1, 1, 1]


@pytest.mark.parametrize("algorithm", RUNS)
def test_a_run_that_was_stopped_online_resumes(tmp_path, algorithm):
    folder = shutil.copytree(STORED / algorithm, tmp_path / "run")
    (before,) = RunFolder(folder).histories(members=1)
    history = train(algorithm, folder).history
    assert before[-1]["phase"] == "online"
    assert history[: len(before)] == before
    assert len(history) > len(before)
