"""The one outer loop: train a chunk, score it, adapt, and hand control back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from outgrow.core.errors import DivergedError
from outgrow.core.settings import Settings
from outgrow.core.types import Env, Player, Tree
from outgrow.data.log import Log
from outgrow.evaluation.episodes import record
from outgrow.evaluation.selection import Selector
from outgrow.learners.learner import Learner, Moment
from outgrow.maths.adaptation import imitation_factor
from outgrow.maths.distributions import distribution_of
from outgrow.policy.actors import RandomActor
from outgrow.policy.policy import Policy
from outgrow.training.engine import Engine
from outgrow.training.plan import Phase, Plan

CHUNKS_PER_PHASE = 50
MOST_ROUNDS_PER_CHUNK = 512

Row = dict[str, float | str]


class Progress(NamedTuple):
    phase: Phase
    done: int
    score: float | None
    """The first member's latest return."""


@dataclass
class Pupil:
    """What the loop knows about one member of the population."""

    settings: Settings
    newest: Policy
    """The last policy whose numbers were all finite."""
    selector: Selector | None
    floor: float | None
    score: float | None = None
    history: list[Row] = field(default_factory=list)

    @property
    def best(self) -> Policy:
        return self.selector.shortlist[0].policy if self.selector and self.selector.shortlist else self.newest


class Course:
    """Trains one learner, or a population that differs in seeds and float settings, through a plan's phases."""

    def __init__(
        self, learner: Learner, members: Sequence[Settings], env: Env | None, log: Log | None, plan: Plan
    ) -> None:
        self.learner, self.survey_steps = learner, plan.survey
        self.teacher_return = _mean_return(log)
        self.pupils, states = [], []
        for settings in members:
            survey, selector = None, None
            if env is not None and plan.survey:
                survey = record(env, Player(RandomActor(distribution_of(env.spec))), plan.survey, settings.seed, "survey")
                selector = Selector(env, settings.seed, episode_length=float((log or survey).lengths.mean()))
            states.append(learner.init(settings, log, survey))
            self.pupils.append(Pupil(settings, learner.policy(states[-1]), selector, _floor(survey, log)))
        demos = None if log is None else learner.prepare(log)
        self.engine = Engine(learner, env, demos, [settings.seed for settings in members], states)
        self.follow(plan)

    def follow(self, plan: Plan) -> None:
        """Take up a further plan, with all that has been learned so far."""
        self.plan, self.phase_index, self.done = plan, 0, 0
        for pupil in self.pupils:
            if pupil.selector:
                pupil.selector.grant(plan.selection)

    def env_steps(self, pupil: Pupil) -> int:
        return self.survey_steps + self.engine.steps + (pupil.selector.spent if pupil.selector else 0)

    def run(self) -> Iterator[Progress]:
        """Train to the end of the plan. At each yield, `save` gives all that is needed to go on."""
        while self.phase_index < len(self.plan.phases):
            phase = self.plan.phases[self.phase_index]
            self._train_chunk(phase)
            progress = Progress(phase, self.done, self.pupils[0].score)
            if self.done == phase.length:
                self.phase_index, self.done = self.phase_index + 1, 0
            if self.phase_index == len(self.plan.phases):
                for pupil in self.pupils:
                    if pupil.selector:
                        pupil.selector.play_off(pupil.newest)
            yield progress

    def _train_chunk(self, phase: Phase) -> None:
        if phase.online and not self.engine.is_online:
            self.engine.go_online()
        per_round = self.engine.steps_per_round if phase.online else self.learner.most_updates(online=False)
        rounds = min(math.ceil(phase.length / (per_round * CHUNKS_PER_PHASE)), MOST_ROUNDS_PER_CHUNK)
        amount = min(rounds * per_round, phase.length - self.done)
        knobs = [
            self.learner.knobs(pupil.settings, Moment(phase.online, self.done / phase.length, self._factor(pupil)))
            for pupil in self.pupils
        ]
        means = self.engine.advance(phase.online, amount, knobs)
        self.done += amount
        for pupil, member, own_knobs, own_means in zip(self.pupils, self.engine.members, knobs, means, strict=True):
            pupil.newest = self._checked(self.learner.policy(member.state), own_means)
            row: Row = {"phase": "online" if phase.online else "offline", "updates": self.engine.updates, **own_means}
            if "imitation_weight" in own_knobs and self.engine.demos is not None:
                row["imitation_weight"] = own_knobs["imitation_weight"]
            if (evaluation := self._screen(pupil, phase)) is not None:
                row["evaluation_return"] = evaluation
            pupil.score = evaluation if evaluation is not None else own_means.get("training_return", pupil.score)
            pupil.history.append(row | {"env_steps": self.env_steps(pupil)})

    def _factor(self, pupil: Pupil) -> float:
        if self.teacher_return is None or pupil.score is None or pupil.floor is None:
            return 1.0
        return imitation_factor(self.teacher_return, pupil.score, pupil.floor)

    def _screen(self, pupil: Pupil, phase: Phase) -> float | None:
        """Score the newest policy if the screening budget has caught up, and always when a phase ends."""
        earlier = sum(past.screening for past in self.plan.phases[: self.phase_index])
        allowance = earlier + phase.screening * self.done / phase.length
        if pupil.selector and (self.done == phase.length or pupil.selector.affords_screening(allowance)):
            return pupil.selector.screen(pupil.newest)
        return None

    def _checked(self, policy: Policy, means: dict[str, float]) -> Policy:
        arrays = [list(means.values()), *policy.weights.parameters.values()]
        if not all(np.isfinite(array).all() for array in arrays):
            raise DivergedError(
                f"The loss turned NaN or infinite by update {self.engine.updates:,}, so training stopped. "
                "Check that observations and rewards are finite, or lower the learning rate."
            )
        return policy

    def save(self) -> Tree:
        pupils = [
            {
                "newest": pupil.newest.to_tree(),
                "selector": pupil.selector and pupil.selector.save(),
                "floor": pupil.floor,
                "score": pupil.score,
                "history": pupil.history,
            }
            for pupil in self.pupils
        ]
        return {"phase": self.phase_index, "done": self.done, "engine": self.engine.save(), "pupils": pupils}

    def restore(self, saved: Tree) -> None:
        """Continue from what `save` gave, in a course that was built alike and has not run."""
        self.phase_index, self.done = saved["phase"], saved["done"]
        self.engine.restore(saved["engine"])
        for pupil, stored in zip(self.pupils, saved["pupils"], strict=True):
            pupil.newest = Policy.from_tree(stored["newest"])
            pupil.floor, pupil.score, pupil.history = stored["floor"], stored["score"], stored["history"]
            if pupil.selector:
                pupil.selector.restore(stored["selector"])


def _mean_return(log: Log | None) -> float | None:
    return float(log.finished_returns.mean()) if log is not None and len(log.finished_returns) else None


def _floor(survey: Log | None, log: Log | None) -> float | None:
    """A random policy's return or, if its episodes were too long to finish one, the teacher's worst."""
    if (random := _mean_return(survey)) is not None:
        return random
    return float(log.finished_returns.min()) if log is not None and len(log.finished_returns) else None
