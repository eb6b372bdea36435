"""Ways in which equals could be called better or worse."""

import gymnasium as gym
import numpy as np
import pytest
from toys import Corridor, Counter, always_right

import outgrow


def test_a_function_that_always_returns_one_environment_does_not_tangle_the_episodes():
    env = gym.make("Corridor-v0")
    log = outgrow.collect(always_right, env=lambda: env, steps=100)
    training = outgrow.train("bc", log=log, env=lambda: env, updates=100, steps=3000, hidden=[16])
    assert training.members[0].score == pytest.approx(-7.5, abs=0.2)


def test_an_environment_with_a_fixed_generator_of_its_own_still_gives_different_episodes():
    rewards = []

    class OwnLuck(Counter):
        def __init__(self):
            super().__init__(length=1)
            self.luck = np.random.default_rng(0)

        def step(self, action):
            rewards.append(self.luck.normal())
            return self.count, rewards[-1], True, False, {}

    policy = outgrow.train(
        "bc", log=outgrow.collect(always_right, env=Counter, steps=9), updates=16, hidden=[16]
    ).policy
    outgrow.evaluate(policy, env=OwnLuck, against=always_right)
    assert len(set(rewards)) == 200


def test_rounding_in_the_log_does_not_make_a_teacher_better_than_itself():
    def tenths():
        return gym.wrappers.TransformReward(Counter(10), lambda _: -0.1)

    log = outgrow.collect(always_right, env=tenths, steps=100)
    assert outgrow.evaluate(always_right, env=tenths, against=log).verdict == "unclear"


@pytest.mark.parametrize(("logged", "played"), [(4, 9), (9, 4)])
def test_different_time_limits_are_compared_on_the_shorter(logged, played):
    def limited(steps):
        return lambda: gym.wrappers.TimeLimit(Counter(99), steps)

    log = outgrow.collect(always_right, env=limited(logged), steps=50)
    verdict = outgrow.evaluate(always_right, env=limited(played), against=log)
    assert (verdict.verdict, verdict.student_return, verdict.teacher_return) == ("unclear", 10, 10)
    assert "both count 4 steps" in str(verdict)


def test_a_planner_cannot_see_the_episodes_real_luck():
    class Coin(Counter):
        def step(self, action):
            return self.count, float(action == self.np_random.integers(2)), True, False, {}

    def peeks(observation, env):
        return int(env.fork().step(1)[1])

    assert outgrow.evaluate(peeks, env=Coin).student_return < 0.7


def test_a_finished_run_does_not_answer_for_another_environment(tmp_path, corridor_log):
    def run(limit, scale):
        class Scaled(gym.RewardWrapper):
            def reward(self, reward):
                return self.scale * reward

        env = Scaled(gym.wrappers.TimeLimit(Corridor(), limit))
        env.scale = scale
        return outgrow.train("bc", log=corridor_log, env=env, updates=16, steps=500, hidden=[16], out=tmp_path)

    assert run(40, 1).to_json() == run(40, 1).to_json()
    with pytest.raises(outgrow.InputError, match="time limit was 40"):
        run(50, 1)
    with pytest.raises(outgrow.InputError, match="has changed"):
        run(40, 2)
