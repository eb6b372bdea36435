"""Checks on real Atari that are too long for the tests.

games: each of the paper's 32 games starts, is recorded, and trains on that log and online.
memory: the peak memory of `outgrow train dqfd` on a log of 500,000 steps, offline, and online with a full replay.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from atari_teachers import follow_ball

import outgrow

GAMES = """Alien Amidar Assault Asterix Atlantis BankHeist BattleZone BeamRider Bowling Boxing Breakout ChopperCommand
CrazyClimber DemonAttack FishingDerby Freeway Gopher Gravitar Jamesbond Kangaroo Krull KungFuMaster MsPacman
NameThisGame Pong Qbert Riverraid RoadRunner Seaquest UpNDown VideoPinball YarsRevenge"""
RECORDED_STEPS, COPIES = 5000, 100


def games() -> None:
    for game in GAMES.split():
        task = {"env": f"ALE/{game}-v5", "progress": False}
        log = outgrow.collect(lambda _: 0, steps=300, epsilon=1.0, **task)
        training = outgrow.train("dqfd", log=log, updates=4, steps=120, n_envs=2, eval_share=0, **task)
        figures = f"{log.rewards.sum():6.0f} points {log.lost_lives.sum()} lives lost, {training.updates} updates"
        print(
            f"{game:16}{len(log.spec.actions):3} actions {figures}, loss {training.history[-1]['loss']:.3f}", flush=True
        )


def write_long_log(path: str) -> None:
    """A short recording many times over, which takes the same memory as a long one."""
    log = outgrow.collect(follow_ball, env="ALE/Pong-v5", steps=RECORDED_STEPS, epsilon=0.1, progress=False)
    arrays = {name: np.concatenate([one] * COPIES) for name, one in vars(log).items() if isinstance(one, np.ndarray)}
    outgrow.write_log(replace(log, **{name: arrays[name] for name in log.__dataclass_fields__ if name in arrays}), path)


def memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.safetensors")
        # In a process of its own, since a child inherits its parent's peak.
        script = f"from atari import write_long_log; write_long_log({str(log)!r})"
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)
        online = ["--env", "ALE/Pong-v5", "--steps", "108000", "--learning-starts", "102000", "--eval-share", "0"]
        for name, flags in {"offline": [], "online": online}.items():
            command = [sys.executable, "-m", "outgrow", "train", "dqfd", "--log", log, "--updates", "300", "--quiet"]
            _, status, usage = os.wait4(subprocess.Popen([*command, *flags, "--out", Path(folder, name)]).pid, 0)
            print(f"{name}: status {status}, peak {usage.ru_maxrss * 1024 / 1e9:.2f} GB, the log's pages included")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["games", "memory"])
    {"games": games, "memory": memory}[parser.parse_args().check]()
