"""Whether a log has what it takes to learn a better policy from it alone, and to show that it is better."""

from __future__ import annotations

import numpy as np

from outgrow.data.log import Log

FEW_EPISODES = 20
_SAMPLED_STEPS = 100_000
_SAMPLED_CELLS = 2_000_000
_RARE = 0.001


def find_obstacles(log: Log) -> list[str]:
    """What stands in the way, as clauses. An empty list is no promise of a gain."""
    obstacles, finished = [], len(log.finished_returns)
    if not log.rewarded:
        return ["it has no rewards"]
    if finished < FEW_EPISODES:
        obstacles.append(f"it has only {finished} finished episode{'s' * (finished != 1)}")
    if not np.ptp(log.rewards) and (not log.rewards[0] or not np.ptp(log.lengths)):
        obstacles.append("every episode earned the same, so nothing shows what pays")
    if not np.ptp(log.actions, axis=0).any():
        obstacles.append("the teacher only ever took one action")
    elif _never_explores(log):
        obstacles.append("the teacher always took the same action in the same state")
    return obstacles


def _never_explores(log: Log) -> bool:
    """Known from logged probabilities, or where most states come again."""
    if log.probabilities is not None:
        return bool((log.probabilities < 1 - _RARE).mean() < _RARE)
    steps = min(log.steps, _SAMPLED_STEPS, _SAMPLED_CELLS // len(log.spec.features) + 1)
    states = log.observations[:steps]
    distinct = _count_distinct(states)
    return 2 * distinct <= steps and _count_distinct(np.column_stack([states, log.actions[:steps]])) == distinct


def _count_distinct(rows: np.ndarray) -> int:
    return len({row.tobytes() for row in rows})
