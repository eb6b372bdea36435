"""Time Stable-Baselines3's DQN on Gymnasium environments, in environment steps."""

from fractions import Fraction

import gymnasium
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack
from timing import Job, read_job, report


def make_envs(job: Job) -> VecEnv:
    if "images" in job:
        # Its own wrapper skips the frames, so the game must not.
        games = make_atari_env(f"ale_py:{job['env']}", job["envs"], env_kwargs={"frameskip": 1})
        return VecFrameStack(games, n_stack=4)
    # Built here because `make_vec_env` would add a wrapper that records episodes.
    return DummyVecEnv([lambda: gymnasium.make(job["env"])] * job["envs"])


def main(job: Job) -> None:
    torch.set_num_threads(job["threads"])
    updates_per_tick = Fraction(job["envs"], job["train_freq"])
    hidden = [] if "images" in job else job["hidden"]  # The Nature network's layer of 512 is built in.
    learner = DQN(
        "CnnPolicy" if "images" in job else "MlpPolicy",
        make_envs(job),
        # Fused Adam measured about a quarter faster than the default.
        policy_kwargs={"net_arch": hidden, "optimizer_kwargs": {"fused": True}},
        batch_size=job["batch_size"],
        buffer_size=job["buffer_size"],
        learning_starts=job["learning_starts"],
        # Its `train_freq` counts steps of the whole vector, where the job's counts single environment steps.
        train_freq=updates_per_tick.denominator,
        gradient_steps=updates_per_tick.numerator,
        target_update_interval=job["target_update_interval"],
        exploration_initial_eps=job["epsilon"],
        exploration_final_eps=job["epsilon"],
        device="cpu",
        seed=0,
    )
    learner.set_logger(Logger(folder=None, output_formats=[]))

    def train(steps: int) -> int:
        before = learner.num_timesteps
        learner.learn(steps, log_interval=None, reset_num_timesteps=False)
        return learner.num_timesteps - before

    # Past the start of learning, so that every timed step bears its share of updates.
    train(2 * job["learning_starts"])
    report(lambda: train(job["steps"]), job["seconds"])


if __name__ == "__main__":
    main(read_job())
