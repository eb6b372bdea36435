"""Tiny tasks whose right answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from outgrow.core.spec import Feature, Spec
from outgrow.data.log import Ending, Log

SMALL = {"hidden": (16,), "batch_size": 32, "progress": False}
LEFT, RIGHT = 0, 1


def make_log(episodes, actions=2, endings=None, finals=None, legal=None):
    """A log from episodes that are lists of (feature, action, reward)."""
    rows = np.array([row for episode in episodes for row in episode], np.float32)
    return Log(
        spec=Spec((Feature("x"),), tuple(range(actions)), masked=legal is not None),
        observations=rows[:, :1].copy(),
        actions=rows[:, 1].astype(np.int32),
        rewards=rows[:, 2].copy(),
        lengths=np.array([len(episode) for episode in episodes]),
        endings=np.array(endings or [Ending.TERMINATED] * len(episodes), np.int8),
        final_observations=np.array(finals or [np.nan] * len(episodes), np.float32)[:, None],
        legal=legal,
    )


def values_of(policy, observation):
    inputs = policy.weights.scaler(policy.spec.encode(observation))
    return policy.actor.network(policy.weights.parameters, inputs) * policy.value_scale


def same_weights(first, second):
    theirs = second.weights.parameters
    return all(np.array_equal(array, theirs[name]) for name, array in first.weights.parameters.items())


class Counter(gym.Env):
    """Counts its steps, and pays the count. It hands out one array, which it then changes."""

    observation_space = spaces.Box(0, 100, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=3, terminal=True):
        self.length, self.terminal, self.count = length, terminal, np.zeros(1, np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.count[0] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        ended = bool(self.count[0] >= self.length)
        return self.count, float(self.count[0]), ended and self.terminal, ended and not self.terminal, {}


class Corridor(gym.Env):
    """Each step costs 1 until the right end. The start is cell 0 or 1, so the best mean return is −7.5."""

    observation_space = spaces.Box(0, 8, (1,))
    action_space = spaces.Discrete(2)
    steps_taken = 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(2))
        return self.show()

    def step(self, action):
        Corridor.steps_taken += 1
        self.cell = max(0, self.cell + (1 if action == RIGHT else -1))
        observation, info = self.show()
        return observation, -1.0, self.cell == 8, False, info

    def show(self):
        return np.array([self.cell], np.float32), {}


class Fork(gym.Env):
    """Three steps, each paying its action's number plus the step's. The best return is 9, and always 0 earns 3."""

    observation_space = spaces.Discrete(4, start=10)
    action_space = spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 10, self.info()

    def step(self, action):
        reward, self.time = float(action + self.time), self.time + 1
        return 10 + self.time, reward, self.time == 3, False, self.info()

    def info(self):
        return {}


class MaskedFork(Fork):
    """The best action is legal only at the second step, so the best return is 7."""

    def step(self, action):
        assert self.info()["action_mask"][action], "an illegal action was taken"
        return super().step(action)

    def info(self):
        return {"action_mask": np.array([1, 1, self.time == 1], np.int8)}


class Nested(gym.Env):
    """Pays 1 for the action that names the door. The actions start at 5."""

    observation_space = spaces.Dict(door=spaces.Discrete(2, start=1), rest=spaces.Tuple([spaces.Box(-1, 1, (2, 2))]))
    action_space = spaces.Discrete(2, start=5)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        noise = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self.shown = {"door": int(self.np_random.integers(1, 3)), "rest": (noise,)}
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == 4 + self.shown["door"]), True, False, {}


class Aim(gym.Env):
    """One continuous action in 0 to 10. The best is 5 + 3x."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(0, 10, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.x, -float((action[0] - 5 - 3 * self.x[0]) ** 2), True, False, {}


class Cue(gym.Env):
    """Shows a cue at the first step only, and pays 1 for repeating it at the fourth."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.array([2 * self.cue - 1], np.float32), {}

    def step(self, action):
        self.time += 1
        return np.zeros(1, np.float32), float(self.time == 4 and action == self.cue), self.time == 4, False, {}


class OldStyle(Corridor):
    def step(self, action):
        return super().step(action)[:4]


def always_right(observation):
    return RIGHT


gym.register("Corridor-v0", Corridor, max_episode_steps=40)
gym.register("OldStyle-v0", OldStyle, disable_env_checker=True)
