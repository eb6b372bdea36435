"""`outgrow collect`: record a teacher at work."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from outgrow.applications.progress import progress_display
from outgrow.core.env_options import ENV_OPTIONS, EnvOptions
from outgrow.core.errors import InputError
from outgrow.core.settings import Count, Natural, Share, check_choice, checked
from outgrow.core.storage import PathLike
from outgrow.core.types import Player
from outgrow.data.log import Log
from outgrow.data.writer import check_log_path, write_log
from outgrow.environments.opening import open_env
from outgrow.evaluation.episodes import record
from outgrow.maths.distributions import distribution_of
from outgrow.policy.actors import Exploring, RandomActor
from outgrow.teachers.opening import open_teacher


def collect(
    teacher: Any,
    *,
    env: Any,
    steps: int,
    epsilon: float = 0.0,
    seed: int = 0,
    out: PathLike | None = None,
    minari: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Log:
    """Play exactly `steps` steps, each one random with chance `epsilon`. `out` must be a new file.

    With `minari`, which is "hdf5", "arrow" or "parquet", `out` is the folder of a new Minari dataset. `options` are
    the fields of `EnvOptions`.
    """
    for name in options:
        check_choice("option", name, ENV_OPTIONS)
    steps, seed = checked("steps", steps, Count), checked("seed", seed, Natural)
    chance = np.float32(checked("epsilon", epsilon, Share))
    if minari is not None and out is None:
        raise InputError("minari says how to store the log, so it needs a folder in out.")
    if out is not None:
        check_log_path(out, minari)
        if Path(out).exists():
            raise InputError(f"{out} exists already. Remove it, or choose another name.")
    opened = open_env(env, EnvOptions(**options))
    if out is not None:
        check_log_path(out, minari, opened.spec)
    actor = Exploring(open_teacher(teacher, opened), RandomActor(distribution_of(opened.spec)))
    with progress_display(progress) as show:
        log = record(
            opened, Player(actor, (None, chance)), steps, seed, "collection", lambda done: show("steps", done, steps)
        )
    if out is not None:
        write_log(log, out, minari=minari)
    return log
