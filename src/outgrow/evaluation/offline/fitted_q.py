"""Fitted Q evaluation by nearest neighbours.

An action's value in a state is the mean, over the nearest logged steps that took it, of the reward and the value of
what followed. Averaging cannot blow an error up, so the values settle where those of a network may drift. It does
blur fine control, so this judge tends to understate a gain, and it may object to a verdict but not carry one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from outgrow.core.types import Player
from outgrow.data.episode_sets import Sequel, first_rows, limited
from outgrow.data.log import Log
from outgrow.data.nearness import coordinates
from outgrow.evaluation.offline.answers import answers
from outgrow.evaluation.offline.judge import Reading
from outgrow.models.horizon import Horizon

NEIGHBOURS = 5
SEARCHED = 16
FOLDS = 5
MOST_ROWS = 30_000
WORK = 8_000_000
"""Rows times steps."""
ACTION_WEIGHT = 2.0
"""A continuous action counts for this many times a feature, since its effect is what the estimate is about."""


@dataclass(frozen=True, eq=False)
class FittedQJudge:
    log: Log
    horizon: Horizon
    name = "fitted Q"
    can_vouch = False

    @classmethod
    def of(cls, log: Log, horizon: Horizon) -> FittedQJudge:
        return cls(limited(log, int(np.clip(WORK / horizon.counted, 10 * horizon.counted, MOST_ROWS))), horizon)

    def read(self, player: Player) -> Reading | None:
        """The spread is a jackknife's: it comes from leaving out each fold of episodes in turn."""
        if player.actor.memory_size or self.log.episodes < FOLDS:
            return None
        neighbours, firsts, estimates = self._neighbours_for(player), first_rows(self.log), np.zeros(FOLDS)
        for fold in range(FOLDS):
            backup, values = self._backup(neighbours, fold), np.zeros(self.log.steps, np.float32)
            for step in reversed(range(self.horizon.counted)):
                values = backup(values, step)
            estimates[fold] = values[firsts[self._fold[firsts] != fold]].mean()
        return Reading.exact(estimates.mean() + (FOLDS - 1) / FOLDS**0.5 * (estimates - estimates.mean()))

    def read_teacher(self, clone: Player) -> Reading | None:
        return self.read(clone)

    def logged_values(self, player: Player) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the policy's value of its action and of its state, as the other folds show them."""
        own, logged = self._neighbours_for(player), self._neighbours(self.log.actions)
        of_actions, of_states = np.zeros((2, self.log.steps))
        for fold in range(FOLDS):
            backups, values = [self._backup(one, fold) for one in (logged, own)], np.zeros(self.log.steps, np.float32)
            for step, rows in reversed(list(enumerate(self._sequel.rows_by_step()))):
                rows, (taken, values) = rows[self._fold[rows] == fold], (one(values, step) for one in backups)
                of_actions[rows], of_states[rows] = taken[rows], values[rows]
        return of_actions, of_states

    def _backup(self, neighbours: np.ndarray, left_out: int) -> Callable[[np.ndarray, int], np.ndarray]:
        """From every row's value one step later, its value at a given step."""
        steps, usable = self.log.steps, (self._fold[neighbours] != left_out) & (neighbours >= 0)
        usable &= usable.cumsum(axis=1) <= NEIGHBOURS
        counts, rows, sources = usable.sum(axis=1), np.nonzero(usable)[0], neighbours[usable]
        shares = (1 / counts[rows]).astype(np.float32)
        rewards = np.bincount(rows, shares * self.log.rewards[sources], steps).astype(np.float32)
        places = rows.astype(np.int32), ((sources + 1) % steps).astype(np.int32)
        ahead = sparse.csr_array((shares * self._sequel.goes_on[sources], places), (steps, steps))
        worst = self.horizon.worst.astype(np.float32)
        return lambda values, step: np.where(counts, rewards + ahead @ values, worst[step])

    def _neighbours_for(self, player: Player) -> np.ndarray:
        return self._neighbours(answers(player, self.log.spec, self.log.observations, self.log.legal))

    def _neighbours(self, actions: np.ndarray) -> np.ndarray:
        """For each row, the nearest rows that took such an action and show its outcome. −1 fills up."""
        log, points = self.log, self._points
        is_known = self._sequel.goes_on | self._sequel.terminated

        def nearest(logged: np.ndarray, allowed: np.ndarray, asked: np.ndarray) -> np.ndarray:
            places = KDTree(logged[allowed]).query(asked, SEARCHED, eps=1)[1]
            return np.append(np.flatnonzero(allowed), -1)[places]

        if log.spec.continuous:
            unit = (log.actions.std(axis=0) + 1e-12) / ACTION_WEIGHT
            return nearest(np.hstack([points, log.actions / unit]), is_known, np.hstack([points, actions / unit]))
        found = np.empty((log.steps, SEARCHED), int)
        for action in np.unique(actions):
            found[actions == action] = nearest(points, is_known & (log.actions == action), points[actions == action])
        return found

    @cached_property
    def _points(self) -> np.ndarray:
        """A little jitter keeps equal states from all having the same few neighbours."""
        points = coordinates(self.log.spec, self.log.observations)
        return points + np.random.default_rng(0).normal(0, 1e-4, points.shape)

    @cached_property
    def _sequel(self) -> Sequel:
        return Sequel.of(self.log)

    @cached_property
    def _fold(self) -> np.ndarray:
        return self._sequel.episode % FOLDS
