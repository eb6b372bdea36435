"""Times what a deployed policy costs: one `predict`, one call of its ONNX model, and the command's start."""

import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from speed import format_table

import outgrow

SMALL = {"hidden": (64, 64)}
POLICIES = {
    "CartPole, 2×64": ("bc", "CartPole-v1", SMALL),
    "CartPole, as from improve: 2×128, dueling, layer norm": (
        "dqfd",
        "CartPole-v1",
        {"dueling": True, "layer_norm": True},
    ),
    "Taxi, 2×64, a label and a predicted mask": ("bc", "Taxi-v4", SMALL),
}
CHECKED_ROWS = 10_000


def median_seconds(call: Callable[[], object], number: int) -> float:
    call()
    return statistics.median(timeit.repeat(call, number=number, repeat=21)) / number


def first_legal(observation: object, env: object) -> int:
    task = env.unwrapped
    return int(task.action_mask(observation).argmax()) if hasattr(task, "action_mask") else int(observation[2] > 0)


def measure(algorithm: str, env: str, settings: dict) -> dict[str, str]:
    log = outgrow.collect(first_legal, env=env, steps=CHECKED_ROWS, epsilon=0.3, progress=False)
    policy = outgrow.train(algorithm, log=log, updates=500, progress=False, **settings).policy
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        session = onnxruntime.InferenceSession(outgrow.export(policy, Path(folder, "policy.onnx")).file, options)
    rows = log.observations
    named = dict(zip(policy.spec.feature_names, rows[0].tolist(), strict=True))
    calls = {
        "predict, as given": partial(policy.predict, rows[0] if rows.shape[1] > 1 else int(rows[0, 0])),
        "predict, batch of one": partial(policy.predict, rows[:1]),
        "predict, dict": partial(policy.predict, named),
        "onnxruntime": partial(session.run, ["action"], {"features": rows[:1]}),
    }
    same = np.sum(session.run(["action"], {"features": rows})[0] == policy.predict(rows))
    times = {name: f"{median_seconds(call, 500) * 1e6:.1f} µs" for name, call in calls.items()}
    return times | {"same actions": f"{same:,} of {len(rows):,}"}


if __name__ == "__main__":
    ask_for_help = partial(subprocess.run, [sys.executable, "-m", "outgrow", "--help"], capture_output=True, check=True)
    print(f"outgrow --help: {median_seconds(ask_for_help, 1):.3f} s\n")
    print(format_table([{"policy": name} | measure(*case) for name, case in POLICIES.items()]))
