"""`outgrow improve` with an environment."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from outgrow.applications.evaluate import compare
from outgrow.applications.keeping import Finished
from outgrow.applications.recipes import RECIPES
from outgrow.applications.request import make_job
from outgrow.applications.results import Training
from outgrow.applications.running import run_job
from outgrow.applications.sources import Sources
from outgrow.core.settings import VERDICT_EPISODES, Count, checked
from outgrow.core.storage import PathLike
from outgrow.evaluation.verdict import Verdict

WANTED_UPDATES = 8000
VERDICT_STEPS = 10_000
MOST_VERDICT_EPISODES = 5000


def improve_online(
    sources: Sources, steps: int | None, seed: int, out: PathLike | None, progress: bool, tensorboard: bool
) -> Finished:
    # Q-learning makes the most of a log, but it can neither query a teacher nor choose a continuous action.
    if sources.teachers or sources.spec.continuous:
        job, updates = make_job("surpass", sources, {"seed": seed}), None
    else:
        assert sources.log is not None
        steps = RECIPES["dqfd"].steps if steps is None else checked("steps", steps, Count)
        job = make_job("dqfd", sources, {"seed": seed} | _q_settings(steps))
        updates = min(max(sources.log.steps, 1000), job.recipe.updates)  # A short log is soon used up.

    def judge(training: Training) -> Verdict:
        assert sources.env is not None
        student = training.policy.player(sources.env.spec)
        return compare(student, sources, _verdict_episodes(training), seed, "verdict", progress)

    finished = run_job(job, updates, steps, out, progress, judge, tensorboard=tensorboard)
    assert finished.verdict is not None
    return finished._replace(verdict=replace(finished.verdict, env_steps=finished.training.env_steps))


def _q_settings(steps: int) -> dict[str, Any]:
    """A sturdier network than `train`'s plain one, and more updates per step the fewer steps there are."""
    return {"dueling": True, "layer_norm": True, "train_freq": min(max(steps // WANTED_UPDATES, 1), 8)}


def _verdict_episodes(training: Training) -> int:
    """Short episodes are cheap and often noisy, so they get more. The number is fixed before any is played."""
    affordable = VERDICT_STEPS * training.history[-1]["episodes"] // training.env_steps
    return min(max(affordable, VERDICT_EPISODES), MOST_VERDICT_EPISODES)
