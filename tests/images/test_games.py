"""Atari and MinAtar as environments."""

import numpy as np
import pytest

import outgrow
from outgrow.core.bridge import check_fit
from outgrow.core.env_options import EnvOptions
from outgrow.core.errors import InputError
from outgrow.environments.opening import open_env

FIRE = 1


def play(env, actions, seeds=(0,), repeat=False):
    lanes, outcomes = env.reset(np.uint32(seeds), repeat=repeat), []
    for tick, action in enumerate(actions):
        words = np.random.default_rng(tick).integers(2**32, size=len(seeds), dtype=np.uint32)
        lanes, outcome = env.step(lanes, np.full(len(seeds), action, np.int32), words)
        outcomes.append(outcome)
    return lanes, outcomes


def test_a_lost_life_is_noted_and_the_game_goes_on():
    seen = []
    log = outgrow.collect(lambda o: seen.append(o.ravel()) or FIRE, env="ALE/Breakout-v5", steps=300)
    assert log.episodes > 1
    assert log.lost_lives[: log.lengths[0]].sum() == 5
    assert log.observations.shape == (300, 84 * 84)
    np.testing.assert_array_equal(log.observed(np.arange(300)), seen)


def test_the_score_is_raw_and_per_life_it_is_the_first_lifes_times_the_lives():
    whole, first = (
        outgrow.collect(lambda _: FIRE, env="ALE/SpaceInvaders-v5", steps=700, per_life=flag) for flag in (False, True)
    )
    life = whole.lost_lives.argmax() + 1
    assert whole.rewards.max() >= 5
    assert (first.lengths[0], first.returns[0]) == (life, 3 * whole.rewards[:life].sum())


def test_a_game_is_restored_by_replaying_it():
    env = open_env("ALE/Breakout-v5")
    lanes, outcomes = play(env, [FIRE, 2, 3, 3] * 60, seeds=(1, 2**32 - 1), repeat=True)
    assert any(outcome.terminated.any() for outcome in outcomes)
    np.testing.assert_array_equal(env.restore(env.save(lanes)).observation, lanes.observation)
    assert not env.can_fork()


def test_sticky_actions_are_a_setting_in_atari():
    def paddle_rows(**options):
        outcomes = play(open_env("ALE/Breakout-v5", EnvOptions(**options)), [2, 2, 2, 0, 0, 0])[1]
        return [outcome.next_observation.reshape(4, 84, 84)[-1, 76].tobytes() for outcome in outcomes]

    assert paddle_rows(sticky_actions=0)[-1] != paddle_rows(sticky_actions=1)[-1]


@pytest.mark.parametrize(("options", "chance"), [({}, 0.1), ({"sticky_actions": 0.5}, 0.5), ({"sticky_actions": 0}, 0)])
def test_minatar_repeats_the_last_action_at_its_chance(options, chance):
    lanes, _ = play(open_env("gymnax:Breakout-MinAtar", EnvOptions(**options)), [1], seeds=range(2000))
    paddles = np.asarray(lanes.observation).reshape(-1, 10, 10, 4)[:, 9, :, 0].argmax(-1)
    assert np.mean(paddles == 4) == pytest.approx(chance, abs=0.03)


@pytest.mark.parametrize(
    ("game", "channels", "limit"),
    [("Asterix", 4, 10_000), ("Freeway", 7, 2500), ("Seaquest", 10, 10_000), ("SpaceInvaders", 6, 10_000)],
)
def test_minatar_games_compile_and_are_seen_as_images(game, channels, limit):
    env = open_env(f"gymnax:{game}-MinAtar", EnvOptions(all_actions=True))
    assert (env.traceable, env.spec.screen.axes, len(env.spec.actions)) == (True, (1, 10, 10, channels), 6)
    assert env.time_limit == limit


def test_options_that_do_not_suit_the_environment_are_refused():
    with pytest.raises(InputError, match="sticky_actions is for ALE"):
        open_env("CartPole-v1", EnvOptions(sticky_actions=0.1))
    with pytest.raises(InputError, match="per_life is for ALE"):
        open_env("gymnax:Breakout-MinAtar", EnvOptions(per_life=True))
    with pytest.raises(InputError, match="Did you mean 'ALE/Pong-v5'"):
        open_env("ALE/pong-v5")


def test_a_log_or_a_policy_is_not_used_under_other_rules():
    log = outgrow.collect(lambda _: FIRE, env="ALE/Breakout-v5", steps=40, per_life=True)
    with pytest.raises(InputError, match=r"played with sticky_actions=0\.25, per_life, but"):
        outgrow.evaluate(lambda _: FIRE, env="ALE/Breakout-v5", against=log)
    with pytest.raises(InputError, match="4 actions and the game 18"):
        check_fit(log.spec, open_env("ALE/Breakout-v5", EnvOptions(all_actions=True)).spec, "The policy")
