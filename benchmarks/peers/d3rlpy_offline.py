"""Time d3rlpy's Double DQN on a log, in updates."""

import d3rlpy
import numpy as np
import torch
from timing import Job, read_job, report


def random_frames(job: Job) -> d3rlpy.dataset.MDPDataset:
    """Each frame is stored once and stacked when it is drawn, as in d3rlpy's own Atari data sets."""
    random, steps = np.random.default_rng(0), job["log_steps"]
    return d3rlpy.dataset.MDPDataset(
        observations=random.integers(256, size=(steps, 1, 84, 84), dtype=np.uint8),
        actions=random.integers(job["actions"], size=steps),
        rewards=random.random(steps, np.float32),
        terminals=np.arange(1, steps + 1) % 1000 == 0,
        transition_picker=d3rlpy.dataset.FrameStackTransitionPicker(n_frames=4),
    )


def read_log(path: str) -> d3rlpy.dataset.MDPDataset:
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=np.float32)
    return d3rlpy.dataset.MDPDataset(
        observations=np.column_stack([table[name] for name in table.dtype.names if name.startswith("obs_")]),
        actions=table["action"].astype(np.int64),
        rewards=table["reward"],
        terminals=table["terminated"],
        timeouts=table["truncated"],
    )


def main(job: Job) -> None:
    torch.set_num_threads(job["threads"])
    d3rlpy.seed(0)
    if "images" in job:
        dataset, scaler = random_frames(job), d3rlpy.preprocessing.PixelObservationScaler()
        encoder = d3rlpy.models.PixelEncoderFactory(feature_size=job["hidden"][0])
    else:
        dataset, scaler, encoder = read_log(job["log"]), None, d3rlpy.models.VectorEncoderFactory(job["hidden"])
    learner = d3rlpy.algos.DoubleDQNConfig(
        batch_size=job["batch_size"],
        encoder_factory=encoder,
        observation_scaler=scaler,
        target_update_interval=job["target_update_interval"],
    ).create(device="cpu:0")
    learner.build_with_dataset(dataset)

    def train(updates: int) -> int:
        # The loop of `fit`, which has no switch for its timers and running means.
        for _ in range(updates):
            learner.update(dataset.sample_transition_batch(job["batch_size"]))
        return updates

    train(job["updates"] // 10)
    report(lambda: train(job["updates"]), job["seconds"])


if __name__ == "__main__":
    main(read_job())
