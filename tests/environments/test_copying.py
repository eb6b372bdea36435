import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from toys import Corridor, Counter

import outgrow
from outgrow.environments.opening import open_env


class StartsAfresh(Counter, gym.utils.EzPickle):
    """A copy is built anew from the constructor's arguments, so it forgets the count."""

    def __init__(self):
        Counter.__init__(self, length=20)
        gym.utils.EzPickle.__init__(self)


class SharesItsCount(Counter):
    def __deepcopy__(self, memo):
        return copy.copy(self)


class Refuses(Counter):
    def __deepcopy__(self, memo):
        raise TypeError("cannot pickle a socket")


class Unrepeatable(StartsAfresh):
    resets = 0

    def reset(self, seed=None, options=None):
        Unrepeatable.resets += 1
        self.count[0] = Unrepeatable.resets / 1000
        return self.count, {}


@pytest.mark.parametrize(
    ("source", "works"),
    [
        (lambda: Counter(20), True),
        (lambda: Counter(2), True),
        ("FrozenLake-v1", True),
        (StartsAfresh, False),
        (lambda: SharesItsCount(20), False),
        (lambda: Refuses(20), False),
    ],
)
def test_broken_copies_are_found_out(source, works):
    env = open_env(source)
    assert env.can_fork() == works
    assert 0 < env.check_steps <= 30


@pytest.mark.parametrize("source", ["CartPole-v1", "gymnax:CartPole-v1"])
def test_forks_go_on_as_their_lane_does_and_leave_it_alone(source):
    if source.startswith("gymnax"):
        pytest.importorskip("gymnax")
    env, seeds = open_env(source), np.arange(2, dtype=np.uint32)
    lanes = env.step(env.reset(seeds, repeat=True), np.array([0, 1]), seeds)[0]
    forked = env.step(env.fork(lanes, np.array([1, 1])), np.array([0, 1]), seeds)[1].next_observation
    original = env.step(lanes, np.array([0, 0]), seeds)[1].next_observation
    np.testing.assert_array_equal(forked[0], original[1])
    assert forked[1, 1] > forked[0, 1]


def looks_ahead(observation, env):
    for future in (env.fork(), copy.deepcopy(env), copy.deepcopy(env.unwrapped)):
        assert future.step(0)[0][0] == observation[0] + 1
    env.unwrapped.count[0] = 50  # Only the planner's own copy of the array changes.
    return 0


@pytest.mark.parametrize("source", [lambda: Counter(20), StartsAfresh])
def test_a_planner_gets_a_true_copy_if_need_be_by_replay(source):
    assert outgrow.collect(looks_ahead, env=source, steps=8).observations.ravel().tolist() == list(range(8))


def test_a_planner_is_refused_a_false_copy():
    with pytest.raises(outgrow.TeacherError, match="neither be copied nor replayed"):
        outgrow.collect(looks_ahead, env=Unrepeatable, steps=8)


@pytest.mark.parametrize(
    "move", [lambda env: env.step(0), lambda env: env.unwrapped.step(0), lambda env: setattr(env.unwrapped, "cell", 0)]
)
def test_a_planner_cannot_move_the_learners_environment(move):
    with pytest.raises(outgrow.TeacherError, match=r"env\.fork\(\)"):
        outgrow.collect(lambda observation, env: move(env), env=Corridor, steps=8)


def test_a_fork_keeps_its_observation_when_its_lane_moves_on():
    env, first = open_env(Counter), np.zeros(1, int)
    lanes = env.reset(first, repeat=True)
    fork = env.fork(lanes, first)
    env.step(lanes, first, first)
    assert (lanes.raw_observation(0)[0], fork.raw_observation(0)[0]) == (1, 0)


def test_the_example_planner_balances_the_pole():
    example = Path(__file__).parents[2] / "examples/planner_teacher.py"
    assert outgrow.collect(f"{example}:plan", env="CartPole-v1", steps=80).lengths.tolist() == [80]
