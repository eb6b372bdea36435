"""Checks of `outgrow study` that are too long for the tests.

cores: the same study with one worker and with two, and the time to plan 10,000 runs.
cluster: a study on two Ray nodes on this machine's loopback, one of which is killed, against the local results.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from speed import run

import outgrow

STUDY = """
env = "CartPole-v1"
seeds = {seeds}
episodes = 20
point_episodes = 4
[teachers]
own = "rule.py:act"
[logs]
steps = 3000
[[learners]]
updates = {updates}
imitation_weight = {weights}
"""


def write_study(folder: Path, seeds: int, updates: int, weights: list[float]) -> Path:
    (folder / "rule.py").write_text("def act(observation):\n    return int(observation[2] > 0)\n")
    (folder / "study.toml").write_text(STUDY.format(seeds=seeds, updates=updates, weights=weights))
    return folder / "study.toml"


def cores(folder: Path) -> None:
    def seconds(file: Path, out: str, *flags: str) -> float:
        start = time.perf_counter()
        run(sys.executable, "-m", "outgrow", "study", file, "--out", folder / out, *flags)
        return time.perf_counter() - start

    print(
        f"Planning 10,000 runs: {seconds(write_study(folder, 10, 100, list(range(1000))), 'none', '--dry-run'):.1f} s"
    )
    file, everything = write_study(folder, 4, 8000, [0, 0.1, 1, 10]), os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(everything)[:1])
    one = seconds(file, "one")
    os.sched_setaffinity(0, sorted(everything)[:2])
    two = seconds(file, "two")
    print(f"16 runs: {one:.0f} s on one core and {two:.0f} s on two, which is {one / two:.2f} times the throughput")


def cluster(folder: Path) -> None:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = os.environ["RAY_USAGE_STATS_ENABLED"] = "0"  # Loopback only.
    from ray.cluster_utils import Cluster

    file, node = (
        write_study(folder, 2, 1000, [0, 0.1, 1]),
        {"node_ip_address": "127.0.0.1", "object_store_memory": 10**8},
    )
    nodes = Cluster(initialize_head=True, head_node_args=node | {"num_cpus": 0, "include_dashboard": False})
    try:
        victim, _ = (nodes.add_node(num_cpus=1, **node) for _ in range(2))

        def kill_midway() -> None:
            while not list(folder.glob("ray/runs/learner-*/done.json")):
                time.sleep(0.1)
            time.sleep(0.3)
            nodes.remove_node(victim, allow_graceful=False)
            print(f"Killed a node after {len(list(folder.glob('ray/runs/*/done.json')))} of 18 tasks", flush=True)

        threading.Thread(target=kill_midway, daemon=True).start()
        remote = outgrow.study(file, out=folder / "ray", ray=nodes.address)
    finally:
        nodes.shutdown()
    local = outgrow.study(file, out=folder / "local")
    policies = [
        [file.read_bytes() for file in sorted(folder.glob(f"{out}/runs/*/*.safetensors"))] for out in ("ray", "local")
    ]
    print(f"{len(remote.rows)} runs, {len(remote.failures)} failures")
    print(f"Same results: {remote.rows == local.rows}. Same policies and logs: {policies[0] == policies[1]}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["cores", "cluster"])
    with tempfile.TemporaryDirectory() as scratch:
        {"cores": cores, "cluster": cluster}[parser.parse_args().check](Path(scratch))
