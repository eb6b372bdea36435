"""Shows that the cost of an update barely depends on how much is stored."""

import time
from collections.abc import Callable

import numpy as np
from speed import format_table

import outgrow
from outgrow.core.spec import Feature, Spec

SIZES = (10_000, 100_000, 1_000_000, 10_000_000)
SETTINGS = {"hidden": (64, 64), "batch_size": 32, "n_step": 10, "eval_share": 0, "progress": False}


def random_log(steps: int) -> outgrow.Log:
    random, episodes = np.random.default_rng(0), steps // 100
    return outgrow.Log(
        spec=Spec(tuple(Feature(f"obs_{index}") for index in range(4)), (0, 1)),
        observations=random.standard_normal((steps, 4), np.float32),
        actions=random.integers(2, size=steps, dtype=np.int32),
        rewards=np.ones(steps, np.float32),
        lengths=np.full(episodes, 100),
        endings=np.zeros(episodes, np.int8),
        final_observations=np.zeros((episodes, 4), np.float32),
    )


def microseconds_per_update(agent: outgrow.DQfD | outgrow.DoubleDQN, train: Callable[[], object]) -> str:
    before, started = agent.updates, time.perf_counter()
    train()
    return f"{(time.perf_counter() - started) / (agent.updates - before) * 1e6:.0f}"


def on_a_log(size: int, replay: str) -> str:
    log = random_log(size)
    agent = outgrow.DQfD(replay=replay, **SETTINGS).fit(log, updates=16)
    return microseconds_per_update(agent, lambda: agent.fit(log, updates=20_000))


def in_the_ring(size: int, replay: str) -> str:
    """The larger rings are mostly empty. This shows that nothing copies or scans a whole ring."""
    agent = outgrow.DoubleDQN("CartPole-v1", replay=replay, buffer_size=size, **SETTINGS).fit_online(2000)
    return microseconds_per_update(agent, lambda: agent.fit_online(20_000))


if __name__ == "__main__":
    stores = {"log": on_a_log, "ring, with four CartPole steps": in_the_ring}
    lines = [
        {"µs an update": f"{store}, {replay}"} | {f"{size:,} rows": measure(size, replay) for size in SIZES}
        for store, measure in stores.items()
        for replay in ("uniform", "prioritized")
    ]
    print(format_table(lines))
