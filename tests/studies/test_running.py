import importlib
import json
import os
import shutil
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import filelock
import psutil
import pytest

import outgrow
from outgrow.studies.cluster import attempt_elsewhere, pack, unpack
from outgrow.studies.local import LocalWorkers
from outgrow.studies.stages import located
from outgrow.studies.worker import attempt

LADDER = """
env = "toys:Corridor-v0"
seeds = 1
episodes = 2
points = 2
point_episodes = 2
[teachers]
steps = 1280
learning_starts = 0
hidden = [8]
levels = [0, 1]
[[learners]]
algorithm = "dagger"
steps = 512
hidden = [8]
round_steps = 128
only = { teacher = "100%" }
"""
FAULTY = """
import os

def crash(cell):
    os._exit(9)

def fail(cell):
    raise ValueError("no answer")
"""


class InProcess:
    """Workers that spare the tests a process and its compilations."""

    slots = 1

    def __init__(self, *_):
        pass

    def run(self, job, files):
        return attempt(job)

    def close(self):
        pass


class Shipped(InProcess):
    """A cluster without Ray: nothing but bytes reaches a job, or comes back."""

    def run(self, job, files):
        hidden = job | {"inputs": None, "outs": [None] * len(job["outs"])}
        failure, made = attempt_elsewhere(hidden, pack(job, files), version("outgrow"))
        unpack(job, made)
        return failure


@pytest.fixture
def in_process(monkeypatch):
    module = importlib.import_module("outgrow.studies.study")
    monkeypatch.setattr(module, "LocalWorkers", InProcess)
    monkeypatch.setattr(module, "Cluster", Shipped)
    monkeypatch.setattr("outgrow.studies.cluster.ONE_THREAD", {})


def results_of(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("runs/*/done.json")}


def test_a_study_answers_and_keeps_each_policy(finished):
    report = outgrow.report(finished / "out")
    assert "It cannot be told from its teacher: the lead is 0 (0 to 0)" in report.answers[0]
    assert [(one.verdict, one.found.seeds) for one in report.findings] == [("holds", 2)]
    assert [[point["updates"] for point in row.curve] for row in report.rows] == [[80, 160]] * 4
    assert outgrow.load(finished / "out" / "runs" / report.rows[0].run).predict([3]) == 1


@pytest.mark.parametrize("options", [{"ray": "anywhere"}, {"population": 2}])
def test_shipped_jobs_and_populations_give_the_local_results(finished, tmp_path, in_process, options):
    rows = outgrow.study(finished / "study.toml", out=tmp_path, **options).rows
    for row, local in zip(rows, outgrow.report(finished / "out").rows, strict=True):
        assert (row.run, row.figures) == (local.run, local.figures)
        assert row.curve == [pytest.approx(point, rel=1e-3 * ("population" in options)) for point in local.curve]


def test_a_ladder_teaches_and_a_further_rung_does_not_train_it_again(write_study, tmp_path, in_process):
    (row,) = outgrow.study(write_study(tmp_path, LADDER), out=tmp_path / "out").rows
    (ladder,) = [json.loads(path.read_text()) for path in tmp_path.glob("out/runs/ladder-*/done.json")]
    assert max(point["return"] for point in ladder["curve"]) > ladder["floor"]
    assert row.figures["teacher_return"] > -9
    assert [point["episodes"] > 0 for point in row.curve] == [True, True]
    tasks = outgrow.study(write_study(tmp_path, LADDER.replace('"100%"', '"0%"')), out=tmp_path / "out", dry_run=True)
    assert [task.stage for task in tasks.tasks if task.key not in tasks.finished] == ["learner", "score", "score"]


def test_a_log_of_ones_own_feeds_the_learners_that_need_no_environment(write_study, corridor_log, tmp_path, in_process):
    outgrow.write_log(corridor_log, tmp_path / "log.csv")
    text = write_study.text.replace('own = "rules.py:right"', "").replace("steps = 200", 'own = "log.csv"')
    text = text.replace('"constant"', '"estimated"').replace("[1, 2]", "1") + '[[learners]]\nalgorithm = "improve"'
    estimated, improved = outgrow.study(write_study(tmp_path, text), out=tmp_path / "out", seeds=1).rows
    assert [point["imitation_weight"] for point in estimated.curve] == [1, 0]
    assert improved.figures["teacher_return"] == pytest.approx(corridor_log.finished_returns.mean())
    assert (improved.figures["called_better"], improved.figures["lead"] > 0) == (1, True)


def test_a_crash_or_an_error_is_reported_and_stops_only_what_needs_it(finished, write_study, tmp_path):
    shutil.copytree(finished / "out", tmp_path / "out")
    (tmp_path / "faulty.py").write_text(FAULTY)
    text = write_study.text.replace('"rules.py:right"', '["faulty.py:fail", "rules.py:right", "faulty.py:crash"]')
    report = outgrow.study(write_study(tmp_path, text), out=tmp_path / "out", seeds=1, workers=1)
    assert (len(report.rows), report.missing, len(report.failures)) == (2, 4, 4)
    assert sum("status 9" in one for one in report.failures) == sum("no answer" in one for one in report.failures) == 2
    assert "no answer" in report.file.read_text(encoding="utf-8")


def test_a_killed_study_leaves_no_worker_and_resumes_without_repeating(finished, tmp_path, in_process):
    command = [sys.executable, "-m", "outgrow", "study", finished / "study.toml", "--out", tmp_path, "--workers", "1"]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}) as process:
        while len(results_of(tmp_path)) < 2 and process.poll() is None:
            time.sleep(0.02)
        workers = psutil.Process(process.pid).children()
        process.kill()
    deadline = time.monotonic() + 20
    while any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in workers):
        assert time.monotonic() < deadline
    before = results_of(tmp_path)
    assert outgrow.report(tmp_path).missing
    assert outgrow.study(finished / "study.toml", out=tmp_path).reused == len(before)
    assert results_of(tmp_path).items() > before.items()
    for name in ("results.csv", "curves.csv"):
        assert (tmp_path / name).read_bytes() == (finished / "out" / name).read_bytes()


def test_a_folder_in_use_or_with_other_files_is_refused(finished, tmp_path):
    with filelock.FileLock(finished / "out" / ".lock"), pytest.raises(outgrow.InputError, match="Another command"):
        outgrow.study(finished / "study.toml", out=finished / "out", seeds=1)
    assert len(outgrow.report(finished / "out").rows) == 4
    with pytest.raises(outgrow.InputError, match="not from a study"):
        outgrow.study(finished / "study.toml", out=finished)
    with pytest.raises(outgrow.InputError, match="not the folder of a study"):
        outgrow.report(tmp_path)


def test_a_worker_that_died_while_idle_costs_no_job_and_none_starts_after_closing(monkeypatch):
    started, workers = [], LocalWorkers(1)
    popen, script = subprocess.Popen, "input(); print('null')"

    def start(_, **options):
        started.append(popen([sys.executable, "-S", "-c", script], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    for _ in range(2):
        assert workers.run({}, {}) is None
        started[-1].wait()
    workers.close()
    assert (workers.run({}, {}), len(started)) == ("The study was stopped.", 2)


def test_a_teacher_edited_during_a_study_leaves_no_result_under_its_old_key(
    write_study, tmp_path, in_process, monkeypatch
):
    def edit(self, job, files):
        (tmp_path / "helpers.py").write_text("RIGHT = 0\n")
        return "It was not tried."

    monkeypatch.setattr(InProcess, "run", edit)
    report = outgrow.study(write_study(tmp_path), out=tmp_path / "out", seeds=1)
    assert any("helpers.py has changed since the study began" in one for one in report.failures)
    assert (report.rows, report.missing) == ([], 2)


def test_a_teachers_own_folder_comes_before_an_earlier_studys(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", ["earlier", str(tmp_path), *sys.path])
    located("rules.py:right", tmp_path)
    assert sys.path[0] == str(tmp_path)


def test_the_learners_of_a_failed_population_are_tried_alone(finished, tmp_path, in_process, monkeypatch):
    def replay(self, job, files):
        if any(order.get("settings", {}).get("imitation_weight") == 2 for order in job["orders"]):
            return "It diverged."
        (out,) = job["outs"]
        shutil.copytree(finished / "out" / "runs" / Path(out).name, out)
        return None

    monkeypatch.setattr(InProcess, "run", replay)
    report = outgrow.study(finished / "study.toml", out=tmp_path, seeds=1, population=2)
    assert (len(report.rows), len(report.failures)) == (1, 1)
