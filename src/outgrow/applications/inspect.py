"""`outgrow inspect`: what was understood of a log."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from outgrow.applications.sources import open_sources
from outgrow.core.spec import Label, abridge
from outgrow.data.log import Ending
from outgrow.evaluation.verdict import figure, span


@dataclass(frozen=True)
class Summary:
    steps: int
    episodes: int
    mean_return: float
    """Over the finished episodes, or over all if none has finished. So are the lowest and the highest."""
    lowest_return: float
    highest_return: float
    endings: dict[str, int]
    features: list[str]
    categorical: list[str]
    actions: list[Label]
    action_counts: list[int] | None
    """None for continuous actions."""
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        features = [f"{name} (labels)" if name in self.categorical else name for name in self.features]
        actions = [f"{action} (continuous)" for action in self.actions]
        if self.action_counts is not None:
            shares = zip(self.actions, self.action_counts, strict=True)
            actions = [f"{action} ({count / self.steps:.1%})" for action, count in shares]
        endings = ", ".join(f"{count:,} {ending}" for ending, count in self.endings.items() if count)
        lines = [
            f"steps     {self.steps:,}",
            f"episodes  {self.episodes:,}: {endings}",
            f"return    mean {figure(self.mean_return)}, from {span((self.lowest_return, self.highest_return))}",
            f"features  {abridge(features, 40)}",
            f"actions   {abridge(actions, 40)}",
        ]
        return "\n".join(lines + self.notes)


def inspect(log: Any, **read_options: Any) -> Summary:
    """Read a log as every other call would, and summarise it."""
    read = open_sources(log, None, None, read_options).log
    assert read is not None
    spec, returns = read.spec, read.finished_returns if len(read.finished_returns) else read.returns
    return Summary(
        steps=read.steps,
        episodes=read.episodes,
        mean_return=float(returns.mean()),
        lowest_return=float(returns.min()),
        highest_return=float(returns.max()),
        endings={ending.name.lower(): int((read.endings == ending).sum()) for ending in Ending},
        features=list(spec.feature_names),
        categorical=[spec.feature_names[column] for column in spec.categorical],
        actions=list(spec.actions),
        action_counts=None if spec.continuous else np.bincount(read.actions, minlength=len(spec.actions)).tolist(),
        notes=list(read.notes),
    )
