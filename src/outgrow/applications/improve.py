"""`outgrow improve`: a better policy and the evidence for it, with no tuning."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from outgrow.applications.evaluate import compare
from outgrow.applications.recipes import RECIPES
from outgrow.applications.request import make_job
from outgrow.applications.results import Improvement, Training
from outgrow.applications.running import run_job
from outgrow.applications.sources import listed, open_sources
from outgrow.core.errors import InputError
from outgrow.core.settings import VERDICT_EPISODES, Count, checked
from outgrow.core.storage import PathLike
from outgrow.evaluation.verdict import Verdict

WANTED_UPDATES = 8000
VERDICT_STEPS = 10_000
MOST_VERDICT_EPISODES = 5000


def improve(
    log: Any = None,
    *,
    env: Any = None,
    teacher: Any = None,
    steps: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    tensorboard: bool = False,
    progress: bool = True,
    **read_options: Any,
) -> Improvement:
    """Learn from a log, a teacher or both, go on in the environment, and judge the result on fresh episodes.

    `steps` bounds the environment steps, except those of the verdict. `teacher` may be a list. With `out`, the run is
    kept in that folder, and the same call resumes it. `tensorboard` also writes the metrics there as events.
    """
    if log is None and not listed(teacher):
        raise InputError("improve needs something to learn from: a log, a teacher (--teacher), or both.")
    if env is None:
        raise InputError(
            "improve needs an environment (--env) to practise and be judged in. "
            "Without one, `outgrow train bc` and `outgrow train dqfd` learn from a log but give no verdict."
        )
    sources = open_sources(log, env, teacher, read_options)
    sources.check_comparable()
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

    training, verdict = run_job(job, updates, steps, out, progress, judge, tensorboard=tensorboard)
    assert verdict is not None
    return Improvement(**vars(replace(verdict, env_steps=training.env_steps)), training=training)


def _q_settings(steps: int) -> dict[str, Any]:
    """A sturdier network than `train`'s plain one, and more updates per step the fewer steps there are."""
    return {"dueling": True, "layer_norm": True, "train_freq": min(max(steps // WANTED_UPDATES, 1), 8)}


def _verdict_episodes(training: Training) -> int:
    """Short episodes are cheap and often noisy, so they get more. The number is fixed before any is played."""
    affordable = VERDICT_STEPS * training.history[-1]["episodes"] // training.env_steps
    return min(max(affordable, VERDICT_EPISODES), MOST_VERDICT_EPISODES)
