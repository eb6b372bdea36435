"""Plays a policy in each member of an ensemble."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outgrow.core.randomness import generator, random_words
from outgrow.core.types import Player, Tree
from outgrow.evaluation.offline.judge import Reading
from outgrow.evaluation.rollout import check_advice, start, unroll, words_per_step
from outgrow.models.ensemble import SIZE, Ensemble
from outgrow.models.horizon import Horizon
from outgrow.models.model_env import STARTS, Caution, ModelEnv

CAUTION = Caution(most_doubt=4.0, margin=0.25, goal_room=10.0)
STEPS_PER_BATCH = 60_000
TICKS_PER_BLOCK = 25


@dataclass(frozen=True, eq=False)
class ModelJudge:
    env: ModelEnv
    horizon: Horizon
    seed: int
    on_progress: Callable[[], None]
    batches: range = range(1)
    """Which episodes to play. All policies meet the same starts and the same luck."""
    name = "model ensemble"
    can_vouch = advises = True
    bias = 0.3

    @classmethod
    def of(
        cls, ensemble: Ensemble, horizon: Horizon, legality: Tree, seed: int, on_progress: Callable[[], None]
    ) -> ModelJudge:
        rows = np.resize(generator(seed, "judged starts").permutation(ensemble.log.first_rows), STARTS)
        return cls(
            ModelEnv.of(ensemble, CAUTION, rows, horizon, legality, for_practice=False), horizon, seed, on_progress
        )

    def read(self, player: Player) -> Reading:
        horizon, played = self.horizon, (self._play(player, batch) for batch in self.batches)
        earned, steps, has_left = map(np.hstack, zip(*played, strict=True))
        limits = np.array([[horizon.counted], [horizon.furthest]])
        has_left = has_left & (steps <= limits)
        worst, best = (earned + has_left * rest[steps - 1] for rest in (horizon.worst, horizon.best))
        # The model charges for late steps, but its errors there may go either way.
        best += 2 * horizon.late_error * np.maximum(np.minimum(steps, limits) - horizon.usual, 0)
        worst, best = (returns.reshape(2, -1, SIZE).mean(axis=1) for returns in (worst, best))
        return Reading.over(worst, best, float(has_left[0].mean()))

    def read_teacher(self, clone: Player) -> Reading:
        return self.read(clone)

    def _play(self, player: Player, batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each episode's earnings up to both horizons, its length, and whether it ended by leaving the support."""
        actor, furthest = player.actor, self.horizon.furthest
        lanes, ticks = SIZE * int(np.clip(STEPS_PER_BATCH / (SIZE * furthest), 8, 2000)), min(TICKS_PER_BLOCK, furthest)
        cursor = start(self.env, actor, random_words(self.seed, f"judged starts {batch}", 0, (lanes,)), repeat=False)
        earned, steps = np.zeros((2, lanes)), np.zeros(lanes, int)
        for tick in range(0, furthest, ticks):
            # The world's words are drawn apart, so that they do not depend on how many a policy needs.
            shapes = {"luck": 1, "choices": words_per_step(actor) - 1}
            words = [random_words(self.seed, f"{use} {batch}", tick, (ticks, lanes, n)) for use, n in shapes.items()]
            cursor, segment = unroll(self.env, actor, player.weights, cursor, np.concatenate(words, axis=-1))
            self.on_progress()
            check_advice(segment.notes.get("fault", False), [actor])
            rewards = np.asarray(segment.steps.reward, np.float64)
            earned += rewards[: max(self.horizon.counted - tick, 0)].sum(axis=0), rewards.sum(axis=0)
            steps += np.asarray(segment.live).sum(axis=0)
            if not np.asarray(cursor.lanes.live).any():
                break
        return earned, steps, np.asarray(cursor.lanes.has_left)  # type: ignore[attr-defined]
