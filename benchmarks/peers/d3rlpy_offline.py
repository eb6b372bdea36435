"""Time d3rlpy's Double DQN on a log, in updates."""

import d3rlpy
import numpy as np
import torch
from timing import Job, read_job, report

WARM_UP_UPDATES = 100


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
    dataset = read_log(job["log"])
    learner = d3rlpy.algos.DoubleDQNConfig(
        batch_size=job["batch_size"],
        encoder_factory=d3rlpy.models.VectorEncoderFactory(hidden_units=job["hidden"]),
        target_update_interval=job["target_update_interval"],
    ).create(device="cpu:0")
    learner.build_with_dataset(dataset)

    def train(updates: int) -> int:
        # The loop of `fit`, which has no switch for its timers and running means.
        for _ in range(updates):
            learner.update(dataset.sample_transition_batch(job["batch_size"]))
        return updates

    train(WARM_UP_UPDATES)
    report(lambda: train(job["updates"]), job["seconds"])


if __name__ == "__main__":
    main(read_job())
