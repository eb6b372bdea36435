"""Work out the returns that a student is measured against, and store them: references.py [CASE ...]

The best rule sees only the log's columns, as a student does. It is close to optimal among such rules but not provably
so, and a gain a little over 1 is possible.
"""

import json
import sys
from functools import partial

import numpy as np
from cases import CASES, REFERENCES
from scipy import optimize, sparse, stats
from simulation import TUNING_SEED, Case, Rule, State, returns, true_returns


def cell_of(case: Case, s: State) -> np.ndarray:
    places = [np.rint((s[name] - axis[0]) / (axis[1] - axis[0])).astype(int) for name, axis in case.grid.items()]
    return np.ravel_multi_index(places, [len(axis) for axis in case.grid.values()], mode="clip")


def tabulate(case: Case) -> tuple[sparse.csr_array, np.ndarray]:
    """Transitions and mean rewards on the grid, a row for each action in each cell.

    They come from the case's own `advance`, averaged over evenly spread luck, so the dynamics are written only once.
    """
    axes = np.meshgrid(np.arange(len(case.actions)), *case.grid.values(), indexing="ij")
    actions, *values = (axis.ravel() for axis in axes)
    rows, cells = len(actions), len(actions) // len(case.actions)
    points = 2 ** int(np.clip(np.log2(1e7 / rows), 7, 12))
    luck = stats.qmc.Sobol(case.draws, seed=TUNING_SEED).random(points).T
    blocks, rewards = [], []
    for block in np.array_split(np.arange(rows), rows * points // 50_000 + 1):
        each = np.repeat(block, points)
        s = {name: value[each] for name, value in zip(case.grid, values, strict=True)}
        after, reward, ended = case.advance(s, actions[each], np.tile(luck, len(block)))
        weights = np.where(ended, 0, np.full(len(each), 1 / points))
        blocks.append(sparse.csr_array((weights, (each - block[0], cell_of(case, after))), (len(block), cells)))
        rewards.append(reward.reshape(-1, points).mean(axis=1))
    return sparse.vstack(blocks, format="csr"), np.concatenate(rewards)


def by_dynamic_programming(case: Case) -> Rule:
    transitions, rewards = tabulate(case)
    rules = []
    # A rule cannot see the time limit coming. A discount stands in for it, and play decides which suits best.
    for discount in (0.9, 0.95, 0.99, 1.0):
        values = np.zeros(transitions.shape[1])
        for _ in range(case.time_limit):
            q = (rewards + discount * (transitions @ values)).reshape(len(case.actions), -1)
            values = q.max(axis=0)
        table = q.argmax(axis=0)
        rules.append(lambda s, table=table: table[cell_of(case, s)])
    return max(rules, key=lambda rule: returns(case, rule, case.scored_episodes, TUNING_SEED).mean())


def by_search(case: Case) -> Rule:
    def loss(parameters: np.ndarray) -> float:
        return -returns(case, partial(case.family, parameters), case.scored_episodes // 8, TUNING_SEED).mean()

    found = optimize.differential_evolution(
        loss, case.search_bounds, popsize=6, maxiter=30, tol=0, polish=False, seed=TUNING_SEED
    )
    return partial(case.family, found.x)


def references(case: Case) -> dict[str, float]:
    rules = {
        "random": partial(case.random_policy, np.random.default_rng(0)),
        "floor": partial(case.floor_policy, np.random.default_rng(0)),
        "logged": partial(case.logging_policy, np.random.default_rng(0)),
        "noiseless": case.teacher,
        "best": by_dynamic_programming(case) if case.grid else by_search(case),
    }
    played = {name: true_returns(case, rule) for name, rule in rules.items()}
    figures = {name: values.mean() for name, values in played.items()}
    figures["error"] = 1.96 * stats.sem(played["best"] - played["logged"])  # Half of that difference's 95% interval.
    return {name: round(float(value), 3) for name, value in figures.items()}


if __name__ == "__main__":
    stored = json.loads(REFERENCES.read_text()) if REFERENCES.exists() else {}
    for name in sys.argv[1:] or CASES:
        stored[name] = references(CASES[name])
        print(name, stored[name], flush=True)
        REFERENCES.write_text(json.dumps(stored, indent=2) + "\n")
