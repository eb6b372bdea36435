"""`outgrow evaluate`: a policy's return on fresh episodes, beside a teacher's."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from outgrow.applications.progress import progress_display
from outgrow.applications.sources import Sources, open_sources
from outgrow.core.settings import Count, Natural, checked
from outgrow.core.types import Player
from outgrow.data.reader import is_log
from outgrow.evaluation.episodes import play
from outgrow.evaluation.verdict import Verdict, judge
from outgrow.teachers.opening import open_teacher

EPISODES = 100


def evaluate(
    policy: Any,
    *,
    env: Any,
    against: Any = None,
    episodes: int = EPISODES,
    seed: int = 0,
    progress: bool = True,
    **read_options: Any,
) -> Verdict:
    """Play `policy`, which may be anything that can be a teacher. `against` is a teacher or a log of one."""
    log, teacher = (against, None) if is_log(against) else (None, against)
    sources = open_sources(log, env, teacher, read_options)
    assert sources.env is not None
    student = Player(open_teacher(policy, sources.env))
    episodes, seed = checked("episodes", episodes, Count), checked("seed", seed, Natural)
    return compare(student, sources, episodes, seed, "evaluation", progress)


def compare(student: Player, sources: Sources, episodes: int, seed: int, purpose: str, progress: bool) -> Verdict:
    """Judge against the best of the teachers or, if none can be played, against the log."""
    env, teachers = sources.env, sources.teachers
    assert env is not None
    with progress_display(progress) as show:

        def returns_of(player: Player, activity: str) -> np.ndarray:
            return play(
                env, player, episodes, seed, purpose, on_progress=lambda done: show(activity, done, episodes)
            ).returns

        returns = returns_of(student, "the student's episodes")
        if teachers:
            rivals = [returns_of(Player(one), f"teacher {number}'s episodes") for number, one in enumerate(teachers, 1)]
            verdict = judge(returns, max(rivals, key=np.mean), "environment")
        elif sources.log is not None:
            verdict = judge(returns, sources.log.finished_returns, "log")
        else:
            verdict = judge(returns, None, None)
    notes = (f"The teacher's figure is that of the best of {len(teachers)}.",) if len(teachers) > 1 else ()
    return replace(verdict, notes=sources.notes + notes + verdict.notes)
