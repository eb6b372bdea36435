"""Score `outgrow improve` on held-out tasks, of which it sees only a log. README.md explains the columns."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cases import CASES, REFERENCES
from scores import HEADER, Score, summary
from simulation import Case, Rule, State, true_returns, write_log

import outgrow

PATIENCE = 900
"""Seconds before a run of the command counts as failed."""


def improve(log: Path, out: Path, seed: int) -> dict:
    command = [sys.executable, "-m", "outgrow", "improve", str(log), "--seed", str(seed), "--out", str(out), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE).stdout)


def saved_rule(case: Case, folder: Path) -> Rule:
    policy = outgrow.load(folder)
    policy.reset(seed=0)  # A policy that samples then scores the same each time.
    positions = {action: position for position, action in enumerate(case.actions)}

    def rule(s: State) -> np.ndarray:
        actions = np.ravel(policy.predict(case.as_logged(s)))
        return np.array([positions[action] for action in actions.tolist()]) if case.actions else actions

    return rule


def run_case(name: str, seed: int) -> Score:
    case, known = CASES[name], json.loads(REFERENCES.read_text())[name]
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder, "log.csv"), Path(folder, "run")  # The paths say nothing of the task.
        write_log(case, log)
        started = time.monotonic()
        answer = improve(log, out, seed)
        seconds = time.monotonic() - started
        student = float(true_returns(case, saved_rule(case, out)).mean())
    return Score(
        name=name,
        floor=known["floor"],
        logged=known["logged"],
        teacher=max(known["logged"], known["noiseless"]),
        best=known["best"],
        student=student,
        estimate=answer["student_return"],
        interval=answer["interval"],
        verdict=answer["verdict"],
        seconds=seconds,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="for the command; the logs are always the same")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {', '.join(unknown)}. Choose from {', '.join(CASES)}")
    names, scores = arguments.cases or list(CASES), []
    print(HEADER, flush=True)
    for name in names:
        try:
            scores.append(run_case(name, arguments.seed))
            print(scores[-1].row(), flush=True)
        except subprocess.TimeoutExpired:
            print(f"{name:14} failed: over {PATIENCE} s", flush=True)
        except subprocess.CalledProcessError as error:
            print(f"{name:14} failed: exit {error.returncode}\n{error.stderr[-2000:]}", flush=True)
        except outgrow.InputError as error:
            print(f"{name:14} failed: the policy cannot be played. {error}", flush=True)
    failed = len(names) - len(scores)
    print(summary(scores, failed))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
