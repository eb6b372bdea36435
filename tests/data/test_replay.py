import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import make_log

from outgrow.core.randomness import random_words
from outgrow.core.spec import Feature, Spec
from outgrow.core.types import Transition
from outgrow.data import priorities
from outgrow.data.log import Ending
from outgrow.data.mixture import Store, draw_mixture, importance_weights
from outgrow.data.replay import append, empty_ring, gather, replay_of

SPEC = Spec((Feature("x"),), (0, 1))
GOES_ON, TERMINAL, CUT = range(3)
quick = settings(derandomize=True, deadline=None, max_examples=40)
gather = jax.jit(gather, static_argnums=2)
append = jax.jit(append)


def read_all(log, n_step):
    return gather(replay_of(log), jnp.arange(log.steps), n_step, 0.5)


def test_short_episodes_each_give_their_transitions():
    sample = read_all(make_log([[(0, 0, 1)], [(1, 0, 2)], [(2, 0, 4), (3, 0, 8)]]), n_step=10)
    assert sample.has_outcome.all()
    assert sample.reward.tolist() == [[1, 1], [2, 2], [4, 8], [8, 8]]
    assert sample.discount.tolist() == [[0, 0], [0, 0], [0.5, 0], [0, 0]]


def test_a_return_stops_at_a_time_limit_and_bootstraps_from_the_final_observation():
    log = make_log(
        [[(0, 0, 1), (1, 0, 1)], [(9, 0, 100)]], endings=[Ending.TRUNCATED, Ending.TERMINATED], finals=[2, 0]
    )
    sample = read_all(log, n_step=3)
    assert (sample.reward[0, 1], sample.discount[0, 1], sample.next_observation[0, 1]) == (1.5, 0.25, 2)


def test_a_step_whose_outcome_was_not_logged_is_imitated_but_gives_no_target():
    log = make_log([[(0, 0, 1), (1, 0, 2), (2, 0, 4)], [(9, 0, 100)]], endings=[Ending.TRUNCATED, Ending.UNFINISHED])
    sample = read_all(log, n_step=3)
    assert sample.has_outcome.tolist() == [True, True, False, False]
    assert (sample.reward[0, 1], sample.discount[0, 1], sample.next_observation[0, 1]) == (2, 0.25, 2)


@quick
@given(
    st.lists(
        st.lists(st.sampled_from([GOES_ON] * 3 + [TERMINAL, CUT]), min_size=2, max_size=2), min_size=1, max_size=20
    )
)
def test_the_ring_matches_a_plain_list(ends):
    """Two lanes in a ring of 8 ticks. Each step's observation and reward are its number."""
    ends, ring = np.array(ends), empty_ring(SPEC, 16, lanes=2)
    numbers = np.arange(ends.size, dtype=np.float32).reshape(ends.shape)
    for tick in range(len(ends)):
        number, end = numbers[tick, None], ends[tick, None]
        step = Transition(
            number[..., None], None, end, number, number[..., None] + 0.5, None, end == TERMINAL, end == CUT
        )
        ring, _ = append(ring, step)
    sample = jax.tree.map(lambda column: np.asarray(column)[: ring.size], gather(ring, jnp.arange(16), 3, 0.5))
    assert sorted(sample.observation[:, 0]) == numbers[-8:].ravel().tolist()
    for row, number in enumerate(sample.observation[:, 0]):
        first, lane = divmod(int(number), 2)
        last = first
        while last - first < 2 and ends[last, lane] == GOES_ON and last + 1 < len(ends):
            last += 1
        assert sample.reward[row, 1] == sum(
            0.5 ** (tick - first) * numbers[tick, lane] for tick in range(first, last + 1)
        )
        assert sample.discount[row, 1] == (0 if ends[last, lane] == TERMINAL else 0.5 ** (last - first + 1))
        assert sample.next_observation[row].ravel().tolist() == [number + 0.5, numbers[last, lane] + 0.5]


@quick
@given(
    st.lists(
        st.tuples(st.integers(0, 299), st.integers(0, 50), st.booleans()),
        min_size=8,
        max_size=8,
        unique_by=lambda change: change[0],
    )
)
def test_the_sum_tree_matches_a_plain_array(changes):
    plain = np.tile([0.0, 1.0, 0.0], 100)
    rows, values, wanted = map(np.array, zip(*changes, strict=True))
    tree = jax.jit(priorities.assign)(priorities.build(plain), rows, values.astype(np.float32), wanted)
    plain[rows[wanted]] = values[wanted]
    for found, expected in zip(tree, priorities.build(plain), strict=True):
        np.testing.assert_array_equal(found, expected)
    words = random_words(0, "test", 0, (20_000, 3))
    words[:2] = [[0], [2**32 - 1]]
    counts = np.bincount(jax.jit(priorities.draw)(tree, words), minlength=300)
    assert not counts[plain == 0].any()
    assert np.abs(counts.cumsum() / 20_000 - plain.cumsum() / plain.sum()).max() < 0.02


def test_a_tree_deepens_with_the_logarithm_of_its_size():
    assert [len(priorities.build(np.ones(size))) for size in (1, 16, 17, 4096, 1_000_000)] == [1, 1, 2, 3, 5]


@pytest.mark.parametrize(("share", "expected", "demo_weight"), [(0.2, 0.2, 1), (None, 0.75, 1 / 6)])
def test_the_demonstration_share_is_given_or_won_by_priority(share, expected, demo_weight):
    def store(rows, priority):
        tree = jax.tree.map(jnp.array, priorities.build(np.full(rows, priority)))
        return Store(replay_of(make_log([[(0, 0, 0)] * rows])), tree)

    draw = draw_mixture(store(5, 6.0), store(10, 1.0), share, random_words(0, "test", 0, (10_000, 3)))
    assert draw.is_demo.mean() == pytest.approx(expected, abs=0.015)
    weights = importance_weights(draw.oversampling, 1.0)
    np.testing.assert_allclose(weights, np.where(draw.is_demo, demo_weight, 1), rtol=1e-6)
