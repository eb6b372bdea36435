"""The ways of acting that need no teacher."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outgrow.core.bridge import Bridge
from outgrow.core.randomness import uniform
from outgrow.core.spec import Spec
from outgrow.core.types import Actor, Array, Lanes, Tree
from outgrow.maths.choice import best_action, random_action, sampled_action
from outgrow.networks.network import Network, Parameters
from outgrow.networks.scaler import Scaler

Step = tuple[Array, Array, dict[str, Array]]


class Weights(NamedTuple):
    scaler: Scaler
    parameters: Parameters


@dataclass(frozen=True)
class NetworkActor:
    """Takes the network's best action, or samples from its softmax."""

    network: Network
    samples: bool = False
    traceable = True
    memory_size = 0

    @property
    def noise_size(self) -> int:
        return self.network.outputs if self.samples else 0

    def act(self, weights: Weights, memory: Array, lanes: Lanes, words: Array) -> Step:
        scores = self.network(weights.parameters, weights.scaler(lanes.observation))
        return self.choose(scores, lanes.legal, words), memory, {}

    def choose(self, scores: Array, legal: Array | None, words: Array) -> Array:
        return sampled_action(scores, legal, words) if self.samples else best_action(scores, legal)


@dataclass(frozen=True)
class RandomActor:
    spec: Spec
    traceable = True
    memory_size = 0
    noise_size = 1

    def act(self, weights: None, memory: Array, lanes: Lanes, words: Array) -> Step:
        return random_action(len(self.spec.actions), lanes.legal, words[..., 0]), memory, {}


@dataclass(frozen=True)
class Exploring:
    """Follows `actor` but takes a random action with chance ε. Its weights are the actor's and ε."""

    actor: Actor
    random: RandomActor

    @property
    def traceable(self) -> bool:
        return self.actor.traceable

    @property
    def memory_size(self) -> int:
        return self.actor.memory_size

    @property
    def noise_size(self) -> int:
        return 1 + self.random.noise_size + self.actor.noise_size

    def act(self, weights: tuple[Tree, Array], memory: Array, lanes: Lanes, words: Array) -> Step:
        own_weights, epsilon = weights
        split = 1 + self.random.noise_size
        action, memory, notes = self.actor.act(own_weights, memory, lanes, words[:, split:])
        random, _, _ = self.random.act(None, memory, lanes, words[:, 1:split])
        return words.__array_namespace__().where(uniform(words[:, 0]) < epsilon, random, action), memory, notes


class View(NamedTuple):
    observation: Array
    legal: Array | None
    live: Array
    raw_observation: Any


@dataclass(frozen=True)
class Bridged:
    """A policy at work in an environment that orders or codes features and actions in another way."""

    actor: NetworkActor
    bridge: Bridge
    traceable = True

    @property
    def memory_size(self) -> int:
        return self.actor.memory_size

    @property
    def noise_size(self) -> int:
        return self.actor.noise_size + 1

    def act(self, weights: Weights, memory: Array, lanes: Lanes, words: Array) -> Step:
        env_actions = self.bridge.source.actions
        places = np.array([env_actions.index(action) for action in self.bridge.target.actions], np.int32)
        legal = None if lanes.legal is None else lanes.legal[:, places]
        view = View(self.bridge(lanes.observation), legal, lanes.live, lanes.raw_observation)
        action, memory, notes = self.actor.act(weights, memory, view, words[:, 1:])
        xp = action.__array_namespace__()
        action = xp.asarray(places)[action]
        if legal is not None:  # The policy may know none of the actions that are legal here.
            action = xp.where(legal.any(-1), action, random_action(len(env_actions), lanes.legal, words[:, 0]))
        return action, memory, notes
