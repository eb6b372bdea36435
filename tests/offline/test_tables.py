from dataclasses import replace

import numpy as np
import pytest
from chain import chain_log
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import make_log

import outgrow
from outgrow.core.spec import Feature, Spec
from outgrow.data.episode_sets import limited, split
from outgrow.data.log import Ending
from outgrow.models.counts import Counts, States
from outgrow.models.horizon import with_true_ends
from outgrow.policy.lookup import Lookup


@given(st.lists(st.integers(1, 5), min_size=2, max_size=30), st.integers(0, 9))
@settings(derandomize=True, max_examples=40, deadline=None)
def test_halves_share_out_whole_episodes_evenly(lengths, seed):
    log = make_log([[(number, 0, number)] * length for number, length in enumerate(lengths)])
    halves = split(log, seed)
    assert abs(halves[0].episodes - halves[1].episodes) <= 1
    assert sorted(np.concatenate([half.returns for half in halves])) == sorted(log.returns)
    assert not set(halves[0].rewards) & set(halves[1].rewards)
    assert min(log.steps, 7) <= limited(log, 7).steps < 12


@pytest.mark.parametrize(
    ("features", "states"),
    [
        ((Feature("label", tuple(range(40))),), np.arange(40)[:, None]),
        ((Feature("number"),), np.arange(300)[:, None]),
        ((Feature("with_a_code"),), np.array([*range(10), 1e7])[:, None]),
        ((Feature("x"), Feature("y"), Feature("kind", ("a", "b"))), np.array(list(np.ndindex(7, 9, 2)))),
        (tuple(Feature(f"is_{place}") for place in range(20)), np.eye(20)),
    ],
)
def test_a_table_becomes_a_policy_that_survives_saving(tmp_path, features, states):
    scores = np.random.default_rng(0).permuted(np.tile(np.arange(3.0), (len(states), 1)), axis=1)
    Lookup(Spec(features, (0, 1, 2)), np.float32(states)).policy(scores, np.zeros(3)).save(tmp_path / "table")
    policy = outgrow.load(tmp_path / "table")
    outputs = policy.actor.network(policy.weights.parameters, policy.weights.scaler(np.float32(states)))
    assert np.ptp(outputs - scores, axis=1).max() < 0.1


def test_beyond_its_table_a_policy_acts_as_at_the_edge_or_as_usual():
    scores = np.array([[0, 9.0], [0, 9], [1, 0], [0, 9], [0, 1]])
    policy = Lookup(Spec((Feature("queue"),), (0, 1)), np.float32(np.arange(5)[:, None])).policy(scores, np.zeros(2))
    assert policy.predict([[2], [5], [6], [12]]).tolist() == [0, 1, 1, 1]
    labelled = Lookup(Spec((Feature("kind", ("a",)),), (0, 1)), np.float32([[0]])).policy(scores[2:3], np.array([0, 1]))
    assert (labelled.predict("a"), labelled.predict("new")) == (0, 1)


def test_caution_prefers_a_proven_action_to_a_lucky_one():
    log = make_log([[(0, 0, 1)]] * 99 + [[(0, 1, 1.5)]], actions=3)
    counts = Counts(States.of(log), log)
    assert counts.plan(0.9, 0, 0.01, 0)[0] == pytest.approx([99 / 99.01, 1.5 / 1.01, -np.inf])
    assert counts.plan(0.9, -1, 1, 0)[0] == pytest.approx([0.98, 0.25, -np.inf])


def test_only_a_log_that_repeats_its_states_is_counted():
    assert len(States.of(chain_log())) == 5
    assert States.of(chain_log(blur=0.01)) is None


def test_ends_at_one_length_are_a_time_limit_unless_a_feature_foretells_them():
    log = replace(chain_log(), endings=np.full(600, Ending.TERMINATED, np.int8))
    assert with_true_ends(log).time_limit == 12
    clock = replace(log, observations=np.float32(np.arange(log.steps) % 12)[:, None])
    assert with_true_ends(clock).time_limit is None
