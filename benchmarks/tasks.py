"""The tasks and teachers of the learning benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np


def push_against_the_spin(observation: np.ndarray) -> Any:
    """CartPole: stops the pole turning, but never rights it."""
    return (observation[3] > 0) * 1


def pump_gently(observation: np.ndarray) -> Any:
    """Acrobot: pushes along the elbow's motion, but lets go when it is fast."""
    return 1 + (2 * (observation[5] > 0) - 1) * (abs(observation[5]) <= 3)


def pump_fully(observation: np.ndarray) -> int:
    """Acrobot: pushes against the shoulder's motion and with the elbow's."""
    return 2 if observation[5] - 2 * observation[4] > 0 else 0


def coast_backwards(observation: np.ndarray) -> int:
    """MountainCar: drives forwards, but reverses only on the far slope."""
    return 2 if observation[1] > 0 else 1 if observation[0] > -0.5 else 0


def brake_late(observation: np.ndarray) -> int:
    """LunarLander: steers for the pad, but comes down too fast."""
    across, height, drift, climb, angle, spin, *legs = observation
    turn = 0.5 * (np.clip(0.5 * across + drift, -0.4, 0.4) - angle) - spin
    lift = 0.5 * (0.55 * abs(across) - height) - 0.33 * climb
    if any(legs):
        turn, lift = 0, -0.5 * climb
    return 2 if lift > max(abs(turn), 0.05) else 3 if turn < -0.05 else 1 if turn > 0.05 else 0


def swing_feebly(observation: np.ndarray) -> np.ndarray:
    """Pendulum: balances well, but swings up with under a quarter of the torque."""
    height, side, spin = observation
    if height > 0.9:
        return np.array([np.clip(-10 * np.arctan2(side, height) - 2 * spin, -2, 2)])
    return np.array([0.45 * np.sign(spin) * np.sign(15 - 0.5 * spin**2 - 15 * height)])


@dataclass(frozen=True)
class Task:
    env: str
    teacher: Callable[..., Any]
    best: float
    """About the best mean return that is known."""


TASKS = {
    "CartPole": Task("CartPole-v1", push_against_the_spin, 500),
    "Acrobot": Task("Acrobot-v1", pump_gently, -73.5),
    "MountainCar": Task("MountainCar-v0", coast_backwards, -100.8),
    "LunarLander": Task("LunarLander-v3", brake_late, 270),
    "Pendulum": Task("Pendulum-v1", swing_feebly, -150),
}


class WithExactValues:
    """A weak teacher that also knows its action values, by simulating itself in the compiled task."""

    def __init__(self, task: Task, gamma: float = 0.99, horizon: int = 300) -> None:
        import gymnax
        import jax
        import jax.numpy as jnp

        simulator, parameters = gymnax.make(task.env)
        key = jax.random.key(0)  # These tasks leave nothing to chance after the start.
        template = simulator.reset(key, parameters)[1]

        def state_of(seen: Any) -> Any:
            if task.env == "CartPole-v1":
                return template.replace(x=seen[0], x_dot=seen[1], theta=seen[2], theta_dot=seen[3])
            angles = {"joint_angle1": jnp.arctan2(seen[1], seen[0]), "joint_angle2": jnp.arctan2(seen[3], seen[2])}
            return template.replace(**angles, velocity_1=seen[4], velocity_2=seen[5])

        def step(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], Any]:
            state, action, weight = carry
            seen, state, reward, terminated, _ = simulator.step_env(key, state, action, parameters)
            return (state, task.teacher(seen), weight * gamma * ~terminated), jnp.where(weight > 0, weight * reward, 0)

        def value(observation: Any, action: Any) -> Any:
            return jax.lax.scan(step, (state_of(observation), action, 1.0), length=horizon)[1].sum()

        self.act = jax.jit(task.teacher)
        self.action_values = jax.jit(lambda seen: jax.vmap(value, (None, 0))(seen, jnp.arange(simulator.num_actions)))


class Temptation(gym.Env):
    """A road of 20 cells. Action 0 cashes in, 1 steps back and 2 steps on.

    Cashing in pays 1, from cell 15 on 5, and in the last cell 10. Each step back or on costs 0.01.
    """

    observation_space, action_space = gym.spaces.Box(0, 19, (1,)), gym.spaces.Discrete(3)
    BEST = 10 - 19 * 0.01

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.cell = 0
        return np.zeros(1, np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.cell, reward, ended = self.move(self.cell, action)
        return np.array([self.cell], np.float32), reward, ended, False, {}

    @staticmethod
    def move(cell: int, action: int) -> tuple[int, float, bool]:
        if action == 0:
            return cell, 10.0 if cell == 19 else 5.0 if cell >= 15 else 1.0, True
        return min(max(cell + 2 * action - 3, 0), 19), -0.01, False


class SettlesForFive:
    """Walks to cell 15, cashes in, and knows what each action is worth to it."""

    def act(self, observation: np.ndarray) -> int:
        return 0 if observation[0] >= 15 else 2

    def action_values(self, observation: np.ndarray) -> list[float]:
        return [self._value(int(observation[0]), action) for action in range(3)]

    def _value(self, cell: int, action: int) -> float:
        cell, reward, ended = Temptation.move(cell, action)
        return reward if ended else reward + 0.99 * self._value(cell, self.act(np.array([cell])))


def blind_acrobot() -> gym.Env:
    """Acrobot without its two velocities."""
    angles_only = gym.spaces.Box(-1, 1, (4,))
    return gym.wrappers.TransformObservation(gym.make("Acrobot-v1"), lambda full: full[:4], angles_only)


def pump_with_full_sight(observation: np.ndarray, env: gym.Env) -> int:
    return pump_fully(np.concatenate([observation, env.unwrapped.state[2:]]))


gym.register("Temptation-v0", Temptation, max_episode_steps=100)
