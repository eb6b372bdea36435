"""What the cases share: ways to explore and to draw chance, and playing and logging episodes."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

State = dict[str, np.ndarray]
"""An array per variable, with an entry per episode. Labels and discrete actions are held as their positions."""
Rule = Callable[[State], np.ndarray]
# Apart, so that neither a student nor the best rule is fitted to the luck that it is scored on.
SCORING_SEED, TUNING_SEED, LOG_SEED, EXPLORING_SEED = 1, 2, 3, 4


class Case:
    """A task, its teacher and its logging policy.

    All chance comes in as `u`, uniform numbers shaped [draws, episodes]. Every policy then meets the same luck,
    which makes differences between returns far more precise than the returns.
    """

    columns: tuple[str, ...]  # What the log shows. The rest of the state is hidden.
    labels: ClassVar[dict[str, tuple[str, ...]]] = {}
    actions: tuple[Any, ...] = ()  # Empty for one continuous action, which lies in `limits`.
    limits: tuple[float, float]
    draws: int
    time_limit: int
    logged_episodes: int
    scored_episodes: int
    epsilon: float
    logs_probability = False
    grid: ClassVar[dict[str, np.ndarray]] = {}  # Evenly spaced values of the state, for dynamic programming.
    search_bounds: tuple[tuple[float, float], ...] = ()  # Where there is no grid: the parameters of `family`.

    def start(self, u: np.ndarray) -> State:
        raise NotImplementedError

    def advance(self, s: State, action: np.ndarray, u: np.ndarray) -> tuple[State, np.ndarray, np.ndarray | bool]:
        """The next state, the reward, and whether the episode terminated."""
        raise NotImplementedError

    def teacher(self, s: State) -> np.ndarray:
        raise NotImplementedError

    def family(self, parameters: np.ndarray, s: State) -> np.ndarray:
        raise NotImplementedError

    def floor_policy(self, rng: np.random.Generator, s: State) -> np.ndarray:
        """A case overrides this with a naive rule where random play is so ruinous that it would hide gain and harm."""
        return self.random_policy(rng, s)

    def chances(self, s: State) -> np.ndarray:
        """The logging policy's probabilities, shaped [episodes, actions]."""
        count = len(self.actions)
        return (1 - self.epsilon) * np.eye(count)[self.teacher(s)] + self.epsilon / count

    def logging_policy(self, rng: np.random.Generator, s: State) -> np.ndarray:
        chances = self.chances(s)
        return pick(chances, rng.random(len(chances)))

    def random_policy(self, rng: np.random.Generator, s: State) -> np.ndarray:
        count = len(s[self.columns[0]])
        return rng.integers(len(self.actions), size=count) if self.actions else rng.uniform(*self.limits, count)

    def as_logged(self, s: State) -> dict[str, np.ndarray]:
        return {c: np.array(self.labels[c])[s[c]] if c in self.labels else s[c] for c in self.columns}


def pick(chances: Any, u: np.ndarray) -> np.ndarray:
    return (u[:, None] > np.cumsum(chances, axis=-1)[..., :-1]).sum(axis=-1)


def whole(u: np.ndarray, low: int, high: int) -> np.ndarray:
    return low + (u * (high - low + 1)).astype(int)


def poisson(mean: np.ndarray, u: np.ndarray) -> np.ndarray:
    """By inversion, since NumPy's sampler uses more or fewer draws as the mean changes, and SciPy's is slow."""
    term = np.exp(-mean)
    total, count, k = term.copy(), np.zeros(len(u), int), 0
    while (beyond := u > total).any() and k < 200:
        k += 1
        count += beyond
        term *= mean / k
        total += term
    return count


def steps(case: Case, rule: Rule, episodes: int, seed: int) -> Iterator[tuple]:
    """Play episodes side by side. Yield which are still going, what they showed, the actions, rewards and endings."""
    rng, live = np.random.default_rng(seed), np.ones(episodes, bool)
    state = case.start(rng.random((case.draws, episodes)))
    for _ in range(case.time_limit):
        seen = {name: state[name] for name in case.columns}
        actions = rule(seen) if case.actions else np.clip(rule(seen), *case.limits)
        after, rewards, ended = case.advance(state, actions, rng.random((case.draws, episodes)))
        yield live, seen, actions, rewards, live & ended
        live = live & np.logical_not(ended)
        if not live.any():
            return
        # Ended episodes stay in the batch, frozen, so that a policy with memory keeps one row for each.
        state = {name: np.where(live, after[name], old) for name, old in state.items()}


def returns(case: Case, rule: Rule, episodes: int, seed: int) -> np.ndarray:
    return sum(live * rewards for live, _, _, rewards, _ in steps(case, rule, episodes, seed))


def true_returns(case: Case, rule: Rule) -> np.ndarray:
    return returns(case, rule, case.scored_episodes, SCORING_SEED)


def write_log(case: Case, path: Path) -> None:
    """Write the logging policy's episodes as CSV, the same each time."""
    rule, rows = partial(case.logging_policy, np.random.default_rng(EXPLORING_SEED)), []
    for step, (live, seen, actions, rewards, ended) in enumerate(steps(case, rule, case.logged_episodes, LOG_SEED)):
        episodes = np.arange(len(live))
        table = {"episode": episodes, "step": np.full(len(live), step), **case.as_logged(seen)}
        table["action"] = np.array(case.actions)[actions] if case.actions else actions
        if case.logs_probability:
            table["action_probability"] = case.chances(seen)[episodes, actions]
        table["reward"] = rewards
        table["terminated"] = ended.astype(int)
        table["truncated"] = (~ended & (step + 1 == case.time_limit)).astype(int)
        rows += zip(*(cells(column[live]) for column in table.values()), strict=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(table), *sorted(rows)])


def cells(column: np.ndarray) -> list:
    return (column.round(6) if column.dtype.kind == "f" else column).tolist()
