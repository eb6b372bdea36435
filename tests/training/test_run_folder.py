import json
import os
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
from toys import SMALL, Cue, always_right, same_weights

import outgrow
from outgrow.training.run_folder import RunFolder

TESTS = Path(__file__).parents[1]


def stop_after(monkeypatch, chunks):
    """Save at every chunk, and interrupt after so many."""
    save, count = RunFolder.checkpoint, iter(range(1, 10**6))

    def checkpoint(self, course, only_if_due=False):
        if next(count) % chunks == 0 and only_if_due:
            save(self, course)
            raise KeyboardInterrupt
        if not only_if_due:
            save(self, course)

    monkeypatch.setattr(RunFolder, "checkpoint", checkpoint)


def sees_the_cue(observation, env):
    return env.unwrapped.cue


ROUND = {"round_steps": 96, "gradient_steps": 4}
RUNS = {
    "dqfd": {"env": "Corridor-v0", "updates": 100, "steps": 1500, "replay": "prioritized", "buffer_size": 256},
    "ddqn": {"env": "gymnax:CartPole-v1", "steps": 1500, "learning_starts": 100, "vary": {"seed": [0, 1]}},
    "dagger": {"env": Cue, "teacher": sees_the_cue, "steps": 1500, "lstm": 4, "window": 3, **ROUND},
    "surpass": {"env": "Corridor-v0", "teacher": always_right, "updates": 100, "steps": 1500, **ROUND},
    "aggrevate": {"env": "Corridor-v0", "teacher": always_right, "steps": 5000, "teacher_values": "rollouts", **ROUND},
}


@pytest.mark.parametrize("algorithm", RUNS)
def test_a_run_stopped_again_and_again_ends_as_an_unbroken_one(monkeypatch, tmp_path, corridor_log, algorithm):
    options = SMALL | RUNS[algorithm] | ({"log": corridor_log} if "updates" in RUNS[algorithm] else {})
    if algorithm == "ddqn":
        pytest.importorskip("gymnax")
    whole = outgrow.train(algorithm, **options)
    stop_after(monkeypatch, chunks=3)
    stops, resumed = 0, None
    while resumed is None:
        try:
            resumed = outgrow.train(algorithm, out=tmp_path, **options)
        except KeyboardInterrupt:
            stops += 1
    assert stops >= 3
    for reading in (resumed, outgrow.train(algorithm, out=tmp_path, **options)):
        assert reading.to_json() == whole.to_json()
        for one, other in zip(reading.members, whole.members, strict=True):
            assert same_weights(one.policy, other.policy)
            assert one.history == other.history


KILLED = """
import os, sys
from outgrow.cli import main
from outgrow.training.run_folder import RunFolder
save = RunFolder.checkpoint
def checkpoint(self, course, only_if_due=False):
    if course.engine.steps > 500:
        save(self, course)
        os._exit(9)
RunFolder.checkpoint = checkpoint
main(sys.argv[1:])
"""


def test_a_killed_process_resumes_bit_for_bit_whatever_the_hash_seed(tmp_path, corridor_log):
    outgrow.write_log(corridor_log, tmp_path / "log.csv")

    def run(start, folder, hash_seed):
        command = "train dqfd --log log.csv --env toys:Corridor-v0 --updates 100 --steps 2000 --hidden 16 --out"
        variables = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(TESTS)}
        return subprocess.run(
            [sys.executable, *start, *command.split(), folder], cwd=tmp_path, env=variables
        ).returncode

    assert run(["-m", "outgrow"], "whole", "1") == 0
    assert run(["-c", KILLED], "broken", "2") == 9
    assert not (tmp_path / "broken/result.json").exists()
    assert run(["-m", "outgrow"], "broken", "3") == 0
    for name in ("policy.safetensors", "checkpoint.safetensors", "metrics.csv", "result.json"):
        assert (tmp_path / "whole" / name).read_bytes() == (tmp_path / "broken" / name).read_bytes()


def test_a_run_goes_on_after_its_teacher_is_mended(tmp_path):
    calls = []

    def teacher(observation):
        calls.append(0)
        return 1 // (not is_broken or len(calls) < 700)

    options = SMALL | ROUND | {"env": "Corridor-v0", "teacher": teacher, "steps": 1500}
    is_broken = True
    with pytest.raises(outgrow.TeacherError, match=r"(?s)teacher.*ZeroDivisionError.*resumes"):
        outgrow.train("dagger", out=tmp_path, **options)
    is_broken = False
    assert same_weights(
        outgrow.train("dagger", out=tmp_path, **options).policy, outgrow.train("dagger", **options).policy
    )


@pytest.fixture
def clone(corridor_log):
    return lambda out, **changes: outgrow.train(
        "bc", **{"log": corridor_log, "updates": 16, "out": out} | SMALL | changes
    )


def test_other_settings_or_another_log_are_refused_and_nothing_changes(tmp_path, clone):
    clone(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(outgrow.InputError, match=r"gamma was 0\.99, and is now 0\.5"):
        clone(tmp_path, gamma=0.5)
    with pytest.raises(outgrow.InputError, match="log fingerprint differs"):
        clone(tmp_path, log=outgrow.collect(always_right, env="Corridor-v0", steps=50))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["report.html", "settings.json"])
def test_a_folder_of_the_users_is_left_alone(tmp_path, clone, name):
    (tmp_path / name).write_text("{}")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(outgrow.InputError, match="folder"):
            clone(out)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_two_commands_cannot_share_a_folder(tmp_path, clone):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(outgrow.InputError, match="Another command"):
        clone(tmp_path)


def test_a_folder_from_a_newer_release_is_refused(tmp_path, clone):
    (tmp_path / "settings.json").write_text(json.dumps({"outgrow_format": 99}))
    with pytest.raises(outgrow.InputError, match="Upgrade Outgrow"):
        clone(tmp_path)
