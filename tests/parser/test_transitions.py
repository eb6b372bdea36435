import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outgrow.parser.lifting import Arc, lift, lower
from outgrow.parser.oracle import Annotation, action_values
from outgrow.parser.transitions import Configuration, Moves
from outgrow.parser.trees import Tree

LABELS = Arc("a"), Arc("b")
MOVES = Moves(LABELS, LABELS, Arc("root"))


def is_projective(heads):
    spans = [sorted(arc) for arc in enumerate(heads, 1)]
    return not any(a < c < b < d for (a, b), (c, d) in itertools.product(spans, spans))


def all_trees(length):
    every = itertools.product(range(length + 1), repeat=length)
    return [heads for heads in every if not Tree(heads, ()).flaw()]


@st.composite
def trees(draw):
    order = draw(st.permutations(range(1, draw(st.integers(1, 14)) + 1)))
    heads = {token: draw(st.sampled_from(order[:place] or [0])) for place, token in enumerate(order)}
    return Tree(tuple(map(heads.get, sorted(order))), tuple(draw(st.sampled_from("ab")) for _ in order))


def successors(stack, front, length):
    """A slow, obvious arc-hybrid: each legal action, the arc that it makes, and the next stack and front."""
    if front <= length:
        yield 0, None, (*stack, front), front + 1
    if stack and front <= length:
        yield from ((1 + label, (stack[-1], front, label), stack[:-1], front) for label in (0, 1))
    if len(stack) > 1:
        yield from ((3 + label, (stack[-1], stack[-2], label), stack[:-1], front) for label in (0, 1))


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_the_oracle_equals_brute_force_in_every_configuration_of_every_tree(length):
    projective = list(filter(is_projective, all_trees(length)))
    labels = np.random.default_rng(0).integers(2, size=(len(projective), length))
    actions = [MOVES.actions_for(h, [LABELS[one] for one in own]) for h, own in zip(projective, labels, strict=True)]
    start = Configuration.start(np.full(len(projective), length, np.int32), length)
    padding = (0, 0), (1, len(start.places) - length - 1)
    gold = Annotation(np.pad(projective, padding, constant_values=-1), np.pad(actions, padding))
    heads = np.array(projective)

    def reward(arc):
        return 0 if arc is None else (heads[:, arc[0] - 1] == arc[1]) * (0.5 + 0.5 * (labels[:, arc[0] - 1] == arc[2]))

    @functools.cache
    def best(stack, front):
        if front > length and len(stack) == 1:
            return heads[:, stack[0] - 1] == 0
        return np.max([reward(arc) + best(*then) for _, arc, *then in successors(stack, front, length)], axis=0)

    seen, waiting = set(), [((), 1, start)]
    while waiting:
        stack, front, state = waiting.pop()
        choices = list(successors(stack, front, length))
        assert state.is_final.all() == (not choices)
        assert np.flatnonzero(MOVES.legal(state)[0]).tolist() == [action for action, *_ in choices]
        for action, arc, *then in choices:
            np.testing.assert_array_equal(action_values(MOVES, state, gold)[:, action], reward(arc) + best(*then))
            if tuple(then) not in seen:
                seen.add(tuple(then))
                waiting.append((*then, MOVES.apply(state, np.full(len(projective), action))))
    assert (best((), 1) == length).all()


@pytest.mark.parametrize("length", [1, 2, 9, 30])
def test_any_legal_actions_end_in_one_tree_whose_families_are_known(length):
    random, state = np.random.default_rng(length), Configuration.start(np.full(20, length, np.int32), length)
    for _ in range(2 * length - 1):
        assert not state.is_final.any()
        state = MOVES.apply(state, (MOVES.legal(state) * random.uniform(0.1, 1, (20, 5))).argmax(1))
    assert state.is_final.all()
    for heads, family in zip(state.heads[:, 1 : length + 1].tolist(), state.family, strict=True):
        assert Tree(heads, ()).flaw() is None
        for token in range(1, length + 1):
            children = [child for child, head in enumerate(heads, 1) if head == token]
            sides = [one for one in children if one < token], [one for one in children[::-1] if one > token]
            assert family[:, token].tolist() == [one for side in sides for one in (*[*side, 0, 0][:2], len(side))]


def test_a_crossing_arc_is_lifted_and_names_its_heads_label():
    tree = Tree((2, 0, 2, 1), ("nsubj", "root", "obj", "acl"))
    assert lift(tree) == ([2, 0, 2, 2], [Arc("nsubj"), Arc("root"), Arc("obj"), Arc("acl", "nsubj", 0)])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(trees())
def test_lifting_makes_any_tree_projective_and_is_undone_exactly(tree):
    heads, arcs = lift(tree)
    assert is_projective(heads)
    assert (tuple(heads) == tree.heads) == is_projective(tree.heads)
    assert lower(heads, arcs) == tree


@settings(max_examples=100, derandomize=True, deadline=None)
@given(trees(), st.randoms())
def test_wrong_lifting_labels_still_leave_a_tree(tree, random):
    arcs = [
        Arc(label, random.choice("abc") if head else None, random.randint(-3, 3))
        for head, label in zip(*tree, strict=True)
    ]
    assert lower(tree.heads, arcs).flaw() is None
