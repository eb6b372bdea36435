import jax
import jax.numpy as jnp
import numpy as np
import pytest

from outgrow.maths.adaptation import imitation_factor
from outgrow.maths.choice import random_action
from outgrow.maths.q_losses import double_q_target, large_margin_loss, n_step_return, td_penalty
from outgrow.maths.returns import returns_to_go

array = jnp.array


def test_the_online_network_chooses_and_the_target_network_values():
    assert double_q_target(1.0, 0.5, array([0.0, 2.0, 1.0]), array([10.0, 4.0, 6.0]), None) == 1 + 0.5 * 4


def test_an_illegal_action_is_ignored_however_high_its_value():
    values, legal = array([1.0, 1e6, 2.0]), array([True, False, True])
    assert double_q_target(0.0, 1.0, values, values, legal) == 2
    assert large_margin_loss(values, array(0), 0.5, legal) == 2 + 0.5 - 1
    drawn = random_action(3, np.tile(legal, (600, 1)), np.arange(600, dtype=np.uint32))
    assert np.bincount(drawn).tolist() == [300, 0, 300]


@pytest.mark.parametrize(
    ("values", "loss", "gradient"), [([1, 3], 2.8, [-1, 1]), ([3, 2.5], 0.3, [-1, 1]), ([3, 1], 0, [0, 0])]
)
def test_the_margin_loss_is_a_hinge_and_is_not_squared(values, loss, gradient):
    found, slope = jax.value_and_grad(large_margin_loss)(array(values, float), array(0), 0.8, None)
    assert found == pytest.approx(loss)
    assert slope.tolist() == gradient


@pytest.mark.parametrize(
    ("terminated", "stops", "expected"),
    [
        ([0, 0, 0], [0, 0, 0], (1 + 1 + 25, 0.125, 2)),
        ([0, 0, 0], [0, 1, 0], (2, 0.25, 1)),
        ([0, 1, 0], [0, 1, 0], (2, 0, 1)),
        ([0, 1, 0], [1, 1, 0], (1, 0.5, 0)),
    ],
)
def test_an_n_step_return_stops_at_the_first_end(terminated, stops, expected):
    assert n_step_return(array([1.0, 2.0, 100.0]), array(terminated, bool), array(stops, bool), 0.5) == expected


def test_hubers_penalty_continues_the_square_in_a_line():
    errors = array([-3.0, 0.5, 1.0])
    assert td_penalty(errors, huber=False).tolist() == [9, 0.25, 1]
    assert td_penalty(errors, huber=True).tolist() == [5, 0.25, 1]


@pytest.mark.parametrize(
    ("teacher", "learner", "floor", "factor"),
    [(100, 25, 0, 0.75), (-200, -275, -500, 0.25), (-200, -100, -500, 0), (100, -50, 0, 1), (5, 0, 5, 0), (3, 0, 5, 0)],
)
def test_the_imitation_factor_is_the_share_of_the_way_still_to_go(teacher, learner, floor, factor):
    assert imitation_factor(teacher, learner, floor) == factor


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_returns_to_go_match_a_plain_loop(gamma):
    rewards, last_rows = np.random.default_rng(0).normal(size=100), np.array([0, 1, 70, 99])
    expected = np.zeros(101)
    for row in reversed(range(100)):
        expected[row] = rewards[row] + (0 if row in last_rows else gamma * expected[row + 1])
    np.testing.assert_allclose(returns_to_go(rewards, last_rows, gamma), expected[:-1])
