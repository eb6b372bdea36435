"""Tiny tasks that are seen as images."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Lamp(gym.Env):
    """A lamp shines in the upper or the lower half, and naming the half pays."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(8, 8, 2), pay=1.0, length=4):
        self.observation_space, self.pay, self.length = spaces.Box(0, 255, shape, np.uint8), pay, length

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.show(), {}

    def step(self, action):
        reward, self.age = self.pay * (action == self.half), self.age + 1
        return self.show(), reward, self.age == self.length, False, {}

    def show(self):
        image, side = np.full(self.observation_space.shape, 40, np.uint8), self.observation_space.shape[0]
        self.half = int(self.np_random.integers(2))
        top, left = self.half * side // 2 + side // 8, self.np_random.integers(side - side // 4)
        image[top : top + side // 4, left : left + side // 4] = 200
        return image


def name_the_half(image):
    return int(np.unravel_index(image.argmax(), image.shape)[0] >= len(image) // 2)


class Numbered(gym.Env):
    """The upper rows show the episode's number and the lower ones the step's, both from 1. Ends are of both kinds."""

    observation_space = spaces.Box(0, 255, (8, 8), np.uint8)
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.length = self.np_random.integers(1, [255, 8])
        self.age = 0
        return self.show(), {}

    def step(self, action):
        self.age += 1
        ended, is_cut = self.age == self.length, bool(self.episode % 2)
        return self.show(), float(self.age), bool(ended and not is_cut), bool(ended and is_cut), {}

    def show(self):
        return np.repeat(np.uint8([self.episode, self.age + 1]), 32).reshape(8, 8)


def stacked(padding="zero"):
    return gym.wrappers.TimeLimit(gym.wrappers.FrameStackObservation(Numbered(), 4, padding_type=padding), 50)
