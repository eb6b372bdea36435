"""Runs rounds of playing and learning for a population, compiled wherever the environment allows."""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from outgrow.core.randomness import random_words
from outgrow.core.types import Array, Env, Segment, Tree
from outgrow.evaluation.rollout import Cursor, compiles, start, unroll, words_per_step
from outgrow.learners.learner import Knobs, Learner

ROUNDS_PER_CALL = 32
"""A compiled call has room for this many rounds and is told how many to run, so any length compiles once."""


class Member(NamedTuple):
    """What one run of a population carries from round to round."""

    state: Tree
    totals: Array
    """Since the chunk began: the learner's metrics, then the returns of finished episodes and their number."""
    cursor: Cursor | None = None
    acting: Tree = None
    """The parameters to play the next round with."""


class Round(NamedTuple):
    play_words: Array | None
    learn_words: Array
    updates: Array


def run_round(learner: Learner, env: Env | None, demos: Tree, knobs: Knobs, member: Member, round: Round) -> Member:
    """The one loop body: play a segment if there is an environment, then learn."""
    state, totals, cursor, acting = member
    segment = None
    if env is not None:
        assert cursor is not None
        # On the host, fetching waits for the previous round's learning. Doing so after playing lets the two overlap.
        fetch = (lambda tree: tree) if compiles(env, learner.actor) else functools.partial(jax.tree.map, np.array)
        if not learner.tolerates_lag:
            acting = fetch(learner.parameters(state))
        cursor, segment = unroll(env, learner.actor, learner.acting_weights(acting, knobs), cursor, round.play_words)
        if learner.tolerates_lag:
            acting = fetch(learner.parameters(state))
    names = tuple(knobs)
    packed = next(iter(knobs.values())).__array_namespace__().asarray(list(knobs.values()))
    state, totals = _learn(learner, names, state, totals, demos, packed, segment, round.learn_words, round.updates)
    return Member(state, totals, cursor, acting)


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=(2, 3))
def _learn(
    learner: Learner,
    knob_names: tuple[str, ...],
    state: Tree,
    totals: Array,
    demos: Tree,
    knob_values: Array,
    segment: Segment | None,
    words: Array,
    updates: Array,
) -> tuple[Tree, Array]:
    # The knobs travel as one array, because each argument costs a transfer on every round.
    state, sums = learner.learn(state, demos, dict(zip(knob_names, knob_values, strict=True)), segment, words, updates)
    episodes = jnp.zeros(2)
    if segment is not None:
        ended = segment.steps.terminated | segment.steps.truncated
        episodes = jnp.stack([jnp.where(ended, segment.earned, 0).sum(), ended.sum()])
    return state, totals + jnp.concatenate([sums, episodes])


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=4)
def _run_compiled(
    learner: Learner, env: Env | None, demos: Tree, knobs: list[Knobs], members: list[Member], rounds: Round, count: int
) -> list[Member]:
    def run_member(own_knobs: Knobs, member: Member, own_rounds: Round) -> Member:
        def body(index: Array, member: Member) -> Member:
            return run_round(learner, env, demos, own_knobs, member, jax.tree.map(lambda a: a[index], own_rounds))

        return jax.lax.fori_loop(0, count, body, member)

    if len(members) == 1:  # A batch axis of length 1 would cost the quick unbatched matrix products.
        return [run_member(knobs[0], members[0], _pick(rounds, 0))]
    stacked_knobs, stacked = (jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees) for trees in (knobs, members))
    stacked = jax.vmap(run_member, in_axes=(0, 0, Round(0, 0, None)))(stacked_knobs, stacked, rounds)
    return [jax.tree.map(lambda array, index=index: array[index], stacked) for index in range(len(members))]


def _pick(rounds: Round, member: int) -> Round:
    """One member's share of rounds whose words have a leading axis of members."""
    play_words = None if rounds.play_words is None else rounds.play_words[member]
    return Round(play_words, rounds.learn_words[member], rounds.updates)


class Engine:
    def __init__(self, learner: Learner, env: Env | None, demos: Tree, seeds: list[int], states: list[Tree]) -> None:
        self.learner, self.env, self.seeds = learner, env, seeds
        self.demos = _on_device(demos)
        self.members = [Member(_on_device(state), None) for state in states]
        self.updates = self.steps = self.offline_rounds = 0

    @property
    def steps_per_round(self) -> int:
        return self.learner.ticks * self.learner.settings.n_envs

    @property
    def is_online(self) -> bool:
        return self.members[0].cursor is not None

    def go_online(self) -> None:
        assert self.env is not None
        for index, (seed, member) in enumerate(zip(self.seeds, self.members, strict=True)):
            seeds = random_words(seed, "training starts", 0, (self.learner.settings.n_envs,))
            state = _on_device(self.learner.go_online(member.state))
            cursor = start(self.env, self.learner.actor, seeds, repeat=True)
            self.members[index] = self._placed(Member(state, None, cursor, self.learner.parameters(state)))

    def advance(self, online: bool, amount: int, knobs: list[dict[str, float]]) -> list[dict[str, float]]:
        """Run `amount` updates offline, or that many steps in whole rounds online. Returns each member's means."""
        env, learner = self.env if online else None, self.learner
        if online:
            edges = [learner.updates_due(self.steps + done) for done in range(0, amount + 1, self.steps_per_round)]
            first_round = self.steps // self.steps_per_round
        else:
            edges = [*range(0, amount, learner.most_updates(online=False)), amount]
            first_round = self.offline_rounds
        updates = np.diff(edges).astype(np.int32)
        numbers = [{name: np.float32(value) for name, value in own.items()} for own in knobs]
        blank = np.zeros(len(learner.metrics) + 2, np.float32)
        # Offline rounds leave any episodes in progress as they are.
        members = [(m if online else Member(m.state, None))._replace(totals=_on_device(blank)) for m in self.members]
        for done in range(0, len(updates), ROUNDS_PER_CALL):
            members = self._run(env, numbers, members, first_round + done, updates[done : done + ROUNDS_PER_CALL])
        pairs = zip(self.members, members, strict=True)
        self.members = members if online else [old._replace(state=new.state) for old, new in pairs]
        self.updates += int(updates.sum())
        self.steps += len(updates) * self.steps_per_round * online
        self.offline_rounds += len(updates) * (not online)
        return [self._means(np.asarray(member.totals), int(updates.sum())) for member in members]

    def _run(self, env: Env | None, knobs: list[Knobs], members: list[Member], first: int, updates: Array) -> Tree:
        learner, online, count = self.learner, env is not None, len(updates)
        compiled = env is None or compiles(env, learner.actor)
        room = ROUNDS_PER_CALL if compiled else count

        def words(purpose: str, shape: tuple[int, ...]) -> np.ndarray:
            return np.stack([random_words(seed, purpose, first, (room, *shape)) for seed in self.seeds])

        play_shape = (learner.ticks, learner.settings.n_envs, words_per_step(learner.actor))
        rounds = Round(
            words("playing", play_shape) if online else None,
            words("learning online" if online else "learning offline", learner.noise_shape(online)),
            np.pad(updates, (0, room - count)),
        )
        if compiled:
            # Waiting only now lets the words above be drawn while the previous call runs.
            jax.block_until_ready(members[0].totals)
            return _run_compiled(learner, env, self.demos, knobs, members, rounds, count)
        for index, own_knobs in enumerate(knobs):
            for round in zip(*_pick(rounds, index), strict=True):
                members[index] = run_round(learner, env, self.demos, own_knobs, members[index], Round(*round))
        return members

    def _means(self, totals: np.ndarray, updates: int) -> dict[str, float]:
        *sums, earned, episodes = totals.tolist()
        means = {name: total / updates for name, total in zip(self.learner.metrics, sums, strict=True) if updates}
        return means | ({"training_return": earned / episodes} if episodes else {})

    def _placed(self, member: Member) -> Member:
        """Put the acting parameters and the cursor where playing happens, in arrays of their own."""
        assert self.env is not None
        if compiles(self.env, self.learner.actor):
            return member._replace(cursor=_on_device(member.cursor), acting=_on_device(member.acting))
        return member._replace(acting=jax.tree.map(np.array, member.acting))

    def save(self) -> Tree:
        def save_member(member: Member) -> Tree:
            saved = {"state": _named_leaves(member.state)}
            if self.env is not None and member.cursor is not None:
                cursor = member.cursor._replace(lanes=self.env.save(member.cursor.lanes))
                saved |= {"cursor": cursor._asdict(), "acting": _named_leaves(member.acting)}
            return saved

        counters = {name: getattr(self, name) for name in ("updates", "steps", "offline_rounds")}
        return {"counters": counters, "members": [save_member(member) for member in self.members]}

    def restore(self, saved: Tree) -> None:
        """Continue from what `save` gave, in an engine that was built alike and has not run."""
        vars(self).update(saved["counters"])
        for index, (member, stored) in enumerate(zip(self.members, saved["members"], strict=True)):
            online = "cursor" in stored
            state = _filled(self.learner.go_online(member.state) if online else member.state, stored["state"])
            member = Member(_on_device(state), None)
            if self.env is not None and online:
                cursor = Cursor(**stored["cursor"] | {"lanes": self.env.restore(stored["cursor"]["lanes"])})
                acting = _filled(self.learner.parameters(state), stored["acting"])
                member = self._placed(member._replace(cursor=cursor, acting=acting))
            self.members[index] = member


def _on_device(tree: Tree) -> Tree:
    """A copy that shares no memory with anything, and so can be donated."""
    return jax.device_put(jax.tree.map(np.array, tree))


def _named_leaves(tree: Tree) -> dict[str, Array]:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _filled(template: Tree, leaves: dict[str, Array]) -> Tree:
    return jax.tree.map_with_path(lambda path, _: leaves[_name(path)], template)


def _name(path: tuple[object, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
