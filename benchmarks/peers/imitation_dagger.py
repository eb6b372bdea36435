"""Time the `imitation` library's DAgger on CartPole, whole but for imports, in labelled samples."""

import json
import tempfile
import time

import datasets
import gymnasium
import numpy as np
import torch
from imitation.algorithms.bc import BC
from imitation.algorithms.dagger import LinearBetaSchedule, SimpleDAggerTrainer
from imitation.util import logger
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import DummyVecEnv
from timing import Job, read_job


class Rule(BasePolicy):
    """Push right where the weighted observation is positive. The trainer refuses a plain function."""

    def __init__(self, environments: DummyVecEnv, weights: list[float]) -> None:
        super().__init__(environments.observation_space, environments.action_space)
        self.weights = np.array(weights)

    def predict(self, observation: np.ndarray, *_: object, **__: object) -> tuple[np.ndarray, None]:
        # Overridden to spare the rule a round trip through tensors.
        return (observation @ self.weights > 0).astype(np.int64), None

    def _predict(self, observation: torch.Tensor, deterministic: bool = False) -> torch.Tensor:
        raise NotImplementedError("Only `predict` is called.")


def train(job: Job, folder: str) -> dict[str, int]:
    generator = np.random.default_rng(0)
    environments = DummyVecEnv([lambda: gymnasium.make(job["env"])] * job["envs"])
    environments.seed(0)
    spaces = {"observation_space": environments.observation_space, "action_space": environments.action_space}
    silent = logger.configure(folder, format_strs=[])
    # Cloning never trains the value network, so it gets no hidden layers.
    policy = ActorCriticPolicy(
        **spaces, lr_schedule=lambda _: 1e-3, net_arch={"pi": job["hidden"], "vf": []}, activation_fn=torch.nn.ReLU
    )
    cloning = BC(
        **spaces,
        policy=policy,
        batch_size=job["batch_size"],
        optimizer_kwargs={"fused": True},
        rng=generator,
        device="cpu",
        custom_logger=silent,
    )
    trainer = SimpleDAggerTrainer(
        venv=environments,
        scratch_dir=folder,
        expert_policy=Rule(environments, job["teacher_weights"]),
        beta_schedule=LinearBetaSchedule(1),  # The teacher drives the first round, and the learner the rest.
        bc_trainer=cloning,
        rng=generator,
        custom_logger=silent,
    )
    samples = updates = 0

    def count_update() -> None:
        nonlocal updates
        updates += 1

    for round_number in range(1, job["rounds"] + 1):
        # A round runs on until every environment ends its episode, so each asks only for what is still due.
        trainer.train(
            total_timesteps=1,  # Exactly one round.
            rollout_round_min_episodes=1,
            rollout_round_min_timesteps=job["steps"] * round_number // job["rounds"] - samples,
            bc_train_kwargs={
                "n_batches": job["updates_per_round"],
                "on_batch_end": count_update,
                "log_rollouts_venv": None,
                "progress_bar": False,
            },
        )
        # The trainer's own count misses episodes that end while it waits for the others, yet it trains on them.
        samples = sum(len(episode) for episode in trainer._all_demos)
    return {"count": samples, "updates": updates, "rounds": trainer.round_num}


def main(job: Job) -> None:
    torch.set_num_threads(job["threads"])
    torch.manual_seed(0)
    datasets.disable_progress_bars()
    # The trainer passes every episode through a file, and has no switch for that.
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = train(job, folder)
        print(json.dumps(done | {"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(read_job())
