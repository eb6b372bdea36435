"""Writes the files beside it with d3rlpy 2.8.1 and imitation 1.0.1, which need PyTorch and so are not installed."""

from pathlib import Path

import d3rlpy
import numpy as np
from imitation.data import serialize, types

HERE = Path(__file__).parent
LENGTHS = [3, 2, 3, 1]
STEPS = np.arange(sum(LENGTHS))
OBSERVATIONS = np.column_stack([STEPS, STEPS / 4]).astype(np.float32)
REWARDS = STEPS.astype(np.float32)


def write_d3rlpy(name, observations, actions):
    terminals, timeouts = np.isin(STEPS, [4]), np.isin(STEPS, [2, 7, 8])
    with (HERE / name).open("w+b") as file:
        d3rlpy.dataset.MDPDataset(observations, actions, REWARDS, terminals, timeouts).dump(file)


def write_imitation(name, kind):
    trajectories = []
    for steps in np.split(STEPS, np.cumsum(LENGTHS)[:-1]):
        rewards = {"rews": REWARDS[steps]} if kind is types.TrajectoryWithRew else {}
        observations = np.vstack([OBSERVATIONS[steps], [[-1, -1]]]).astype(np.float32)
        # Plain integers, since the library would store NumPy's as pickles.
        infos = np.array([{"step": step} for step in steps.tolist()])
        trajectories.append(kind(observations, steps % 3, infos, terminal=len(steps) > 1, **rewards))
    serialize.save(HERE / name, trajectories)


write_d3rlpy("d3rlpy.h5", OBSERVATIONS, STEPS % 3)
write_d3rlpy("d3rlpy_tuple.h5", [OBSERVATIONS, OBSERVATIONS[:, :1]], OBSERVATIONS * 4)
write_imitation("imitation", types.TrajectoryWithRew)
write_imitation("dagger.npz", types.Trajectory)
