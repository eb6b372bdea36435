"""Divides a budget of updates and environment steps among the phases of a run."""

from __future__ import annotations

from dataclasses import dataclass

from outgrow.core.errors import InputError

MOST_SURVEY_STEPS = 2000
OFFLINE_SELECTION_STEPS = 50_000
"""For scoring snapshots of an offline run that was given an environment but no budget."""
SCREENING_SHARE = 0.5
"""Of the steps for selection. The play-off gets the rest."""
PRETRAINING_SHARE = 0.2
"""Of the steps for screening."""


@dataclass(frozen=True)
class Phase:
    online: bool
    length: int
    """Updates offline, and environment steps online."""
    screening: int
    """Environment steps for scoring snapshots along the way."""


@dataclass(frozen=True)
class Plan:
    phases: tuple[Phase, ...]
    survey: int = 0
    """Steps of random play that set the floor and help to scale features."""
    selection: int = 0
    """Steps for all screening and the closing play-off."""


def make_plan(
    *, updates: int, steps: int | None, online: bool, has_env: bool, surveyed: bool, eval_share: float, round_steps: int
) -> Plan:
    """`steps` bounds every use of the environment. It may be None only if the run is not `online`."""
    if not has_env:
        return Plan((Phase(False, updates, 0),))
    if steps is None:
        steps = OFFLINE_SELECTION_STEPS
    survey = 0 if surveyed or not (online or eval_share) else min(MOST_SURVEY_STEPS, -(-steps // 20))
    training = int((steps - survey) * (1 - eval_share)) // round_steps * round_steps if online else 0
    if online and not training:
        raise InputError(f"{steps:,} steps are too few: one round of training alone takes {round_steps:,}.")
    selection = steps - survey - training if eval_share else 0
    screening = int(selection * SCREENING_SHARE)
    early = 0 if not updates else int(screening * PRETRAINING_SHARE) if online else screening
    phases = (Phase(False, updates, early), Phase(True, training, screening - early))
    return Plan(tuple(phase for phase in phases if phase.length), survey, selection)
