"""Whether a log has what it takes to learn a better policy from it alone, and to show that it is better."""

from __future__ import annotations

import numpy as np

from outgrow.data.log import Log

FEW_EPISODES = 20
_SAMPLED_STEPS = 10_000
_MOST_FEATURES = 20
"""With more, the nearest states are hardly nearer than any others."""
_NEIGHBOURS = 8
_RARE = 0.005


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
    elif _hardly_explores(log):
        obstacles.append("the teacher hardly ever tried another action in a like state")
    return obstacles


def _hardly_explores(log: Log) -> bool:
    """Without logged probabilities: whether the teacher keeps to an action wherever the states around agree on one."""
    if log.probabilities is not None:
        return bool((1 - log.probabilities).mean() < _RARE)
    if log.spec.continuous or len(log.spec.features) > _MOST_FEATURES or log.steps < 2 / _RARE:
        return False
    from scipy.spatial import KDTree

    stride = log.steps // _SAMPLED_STEPS + 1
    states, actions = log.observations[::stride], log.actions[::stride]
    states = states / np.maximum(states.std(axis=0), np.finfo(np.float32).tiny)
    around = actions[KDTree(states).query(states, _NEIGHBOURS + 1)[1]]
    # A state is among its own neighbours, so an exploring step shows as one action apart from all the rest.
    ordered = np.sort(around, axis=1)
    others = (ordered != ordered[:, [_NEIGHBOURS // 2]]).sum(axis=1)
    agreed = others == 0
    lone = (others == 1) & (actions != ordered[:, _NEIGHBOURS // 2])
    return bool(agreed.mean() > 0.5 and lone.sum() < _RARE * agreed.sum())
