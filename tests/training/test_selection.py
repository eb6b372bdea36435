import gymnasium as gym
import numpy as np
import pytest
from toys import LEFT, RIGHT, Corridor

from outgrow.environments.opening import open_env
from outgrow.evaluation.selection import Selector
from outgrow.maths.distributions import distribution_of
from outgrow.networks.network import Network
from outgrow.networks.scaler import Scaler
from outgrow.policy.actors import NetworkActor, Weights
from outgrow.policy.policy import Policy


def always(action, spec):
    network = Network.over(spec, (1,), 2)
    parameters = {name: np.zeros(shape, np.float32) for name, shape in network.shapes.items()}
    parameters["bias1"][action] = 1
    scaler = Scaler.fit(spec, [np.zeros((1, 1))])
    return Policy(spec, NetworkActor(network, distribution_of(spec)), Weights(scaler, parameters))


@pytest.mark.parametrize("budget", [100, 1000, 20_000])
def test_an_early_policy_is_kept_when_later_ones_are_worse(budget):
    env = open_env("Corridor-v0")
    selector, good = Selector(env, seed=0, episode_length=10), always(RIGHT, env.spec)
    selector.grant(budget)
    before = Corridor.steps_taken
    for policy in [good, *(always(LEFT, env.spec) for _ in range(6))]:
        selector.screen(policy)
    selector.play_off([always(LEFT, env.spec)])
    assert [candidate.policy for candidate in selector.shortlist] == [good]
    assert Corridor.steps_taken - before == selector.spent <= budget


def test_a_policy_whose_episodes_are_too_long_to_screen_does_not_lose_by_default():
    """Here each step pays, and going left lasts for ever."""
    env = open_env(lambda: gym.wrappers.TransformReward(Corridor(), abs))
    selector, lasts = Selector(env, seed=0, episode_length=10), always(LEFT, env.spec)
    selector.grant(300)
    assert selector.screen(always(RIGHT, env.spec)) is not None
    assert selector.screen(lasts) is None
    selector.play_off([lasts])
    assert selector.shortlist == []
    assert selector.spent <= 300


def test_the_newest_policy_wins_a_tie():
    env = open_env("Corridor-v0")
    selector, old, new = Selector(env, seed=0, episode_length=10), always(RIGHT, env.spec), always(RIGHT, env.spec)
    selector.grant(5000)
    selector.screen(old)
    selector.screen(new)
    selector.play_off([new])
    assert selector.shortlist[0].policy is new
