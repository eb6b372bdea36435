"""Frames are stored once, and stacks are rebuilt exactly as the environment showed them."""

import functools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from screens import stacked

import outgrow
from outgrow.core.errors import InputError
from outgrow.core.randomness import random_words
from outgrow.core.screen import Screen
from outgrow.core.settings import QSettings
from outgrow.core.spec import Spec
from outgrow.data.log import Log
from outgrow.data.replay import append, empty_ring, gather, replay_of
from outgrow.environments.opening import open_env
from outgrow.evaluation.rollout import start, unroll
from outgrow.learners.examples import examples_of, pick_logged
from outgrow.learners.q_learner import QLearner
from outgrow.maths.distributions import Categorical
from outgrow.policy.actors import RandomActor

ATARI = Spec((), (0, 1)).showing(Screen((4, 84, 84), stack=4, arcade=True))
gather = jax.jit(gather, static_argnums=(2, 4))
append = jax.jit(append)


def frames_log(steps, **changes):
    frames = np.random.default_rng(0).integers(256, size=(steps, 84 * 84), dtype=np.uint8)
    rest = np.zeros(steps, np.int32), np.ones(steps, np.float32), np.array([steps]), np.zeros(1, np.int8)
    log = Log(ATARI, frames, *rest, np.full((1, 1), np.nan, np.float32), lost_lives=np.zeros(steps, bool))
    return replace(log, **changes)


@pytest.mark.parametrize("padding", ["zero", "reset"])
def test_a_logs_stacks_are_those_that_were_seen_and_none_holds_two_episodes(padding):
    seen = []
    log = outgrow.collect(lambda o: seen.append(o.ravel()) or 0, env=functools.partial(stacked, padding), steps=200)
    screen, rows = log.spec.screen, np.arange(200)
    assert set(log.endings) >= {0, 1}
    assert log.observations.shape == (200, 64)
    assert all(len(set(stack[::64]) - {0}) == 1 for stack in log.observed(rows))
    np.testing.assert_array_equal(log.observed(rows), seen)
    np.testing.assert_array_equal(gather(replay_of(log), rows, 1, 1.0, screen).observation, seen)
    windows = pick_logged(jax.device_put(examples_of(log, 7)), screen, jnp.arange(29))
    np.testing.assert_array_equal(windows.observation.reshape(-1, 256)[:200], seen)


@pytest.mark.parametrize("padding", ["zero", "reset"])
def test_a_ring_of_frames_gives_what_a_ring_of_whole_observations_does(padding):
    env, actor, lanes = open_env(functools.partial(stacked, padding)), RandomActor(Categorical(2)), 3
    frames, twin = (empty_ring(spec, 60, lanes) for spec in (env.spec, env.spec.pixel_by_pixel()))
    cursor, usable = start(env, actor, np.arange(lanes), repeat=True), []
    for round in range(20):
        cursor, segment = unroll(env, actor, None, cursor, random_words(0, "test", 3 * round, (3, lanes, 2)))
        frames, twin = (append(ring, segment.steps)[0] for ring in (frames, twin))
        rows = np.arange(60) % int(frames.size)
        ours = jax.device_get(gather(frames, rows, 3, 0.5, env.spec.screen))
        plain = jax.device_get(gather(twin, rows, 3, 0.5, None))
        usable += list(kept := ours.has_outcome)
        for name in ("observation", "action", "reward", "discount"):
            np.testing.assert_array_equal(getattr(ours, name)[kept], getattr(plain, name)[kept])
        # After a truncated step, the newest frame shows that step's number and not the next.
        ticks, goes_on = ours.next_tick, kept[:, None] & (ours.discount > 0)
        is_cut = ours.next_observation[..., -1] == plain.next_observation[..., -1] - 1
        assert np.asarray(twin.rows.truncated)[ticks, rows[:, None] % lanes][goes_on & is_cut].all()
        np.testing.assert_array_equal(*(one.next_observation[goes_on & ~is_cut] for one in (ours, plain)))
    assert np.mean(usable) > 0.8


def test_a_reward_at_the_time_limit_counts():
    log = frames_log(2, endings=np.int8([1]), rewards=np.float32([0, 8]))
    sample = gather(replay_of(log), np.arange(2), 3, 0.5, ATARI.screen)
    assert sample.has_outcome.all()
    assert (sample.reward.tolist(), sample.discount.tolist()) == ([[0, 4], [8, 8]], [[0.5, 0.25], [0.5, 0.5]])


def test_a_lost_life_ends_the_return_but_not_the_stack():
    log = frames_log(6, lost_lives=np.arange(6) == 2)
    sample = gather(replay_of(log), np.arange(5), 3, 0.5, ATARI.screen)
    assert sample.reward[:3, 1].tolist() == [1.75, 1.5, 1]
    assert sample.discount[:4].tolist() == [[0.5, 0], [0.5, 0], [0, 0], [0.5, 0]]
    np.testing.assert_array_equal(sample.observation[3], log.observations[:4].ravel())


def test_twenty_thousand_frames_cost_141_megabytes():
    assert QLearner(ATARI, QSettings(buffer_size=20_000)).store_bytes == pytest.approx(141e6, rel=0.005)
    assert sum(one.nbytes for one in jax.tree.leaves(empty_ring(ATARI, 20_000, 8))) == pytest.approx(141e6, rel=0.005)


def test_what_cannot_fit_is_refused_at_the_start_with_its_size(tmp_path):
    with pytest.raises(InputError, match=r"replay would take 74,000\.0 GB.*buffer_size"):
        outgrow.train("ddqn", env=stacked, steps=10**12, buffer_size=10**12, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    with pytest.raises(InputError, match=r"would take 64,000\.0 GB"):
        outgrow.collect(lambda _: 0, env=stacked, steps=10**12)


def test_a_large_log_is_mapped_and_training_makes_no_copy_of_it(tmp_path):
    log, file = frames_log(1501), tmp_path / "log.safetensors"
    outgrow.write_log(log, file)
    read = outgrow.read_log(file)
    assert isinstance(read.observations.base, np.memmap)
    assert read.fingerprint() == log.fingerprint()
    placed = jax.device_put(QLearner(ATARI, QSettings()).prepare(read), jax.devices("cpu")[0])
    assert placed.rows.observation.unsafe_buffer_pointer() == read.observations.ctypes.data

    whole = file.read_bytes()
    for number, damaged in enumerate([whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1])]):
        (other := tmp_path / f"{number}.safetensors").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            outgrow.read_log(other)
