"""What a student's true return says of the command's answer, as a row for each case and a summary."""

from dataclasses import dataclass

import numpy as np

LAYOUT = "{:14} {:>8} {:>8} {:>8} {:>8} {:>6} {:>8} {:>18} {:>6} {:>7} {:>7}  {}"
COLUMNS = "case logged teacher best student gain estimate interval covers verdict seconds faults"
HEADER = LAYOUT.format(*COLUMNS.split())


@dataclass(frozen=True, kw_only=True)
class Score:
    name: str
    floor: float
    logged: float
    teacher: float
    best: float
    student: float
    estimate: float | None
    interval: list[float | None] | None
    verdict: str
    seconds: float

    @property
    def gain(self) -> float | None:
        """None where the teacher leaves too little to gain for a share of it to mean much."""
        room = self.best - self.teacher
        return (self.student - self.teacher) / room if room > (self.best - self.floor) / 10 else None

    @property
    def harmed(self) -> bool:
        return self.logged - self.student > (self.best - self.floor) / 20

    @property
    def claimed(self) -> bool:
        return self.verdict == "better"

    @property
    def false_claim(self) -> bool:
        return self.claimed and self.student < self.logged

    @property
    def covers(self) -> bool | None:
        """None where the command gave no interval, or one without an end."""
        if not self.interval or None in self.interval or not np.isfinite(self.interval).all():
            return None
        return self.interval[0] <= self.student - self.logged <= self.interval[1]

    def row(self) -> str:
        figures = map(number, (self.logged, self.teacher, self.best, self.student, self.gain, self.estimate))
        interval = f"[{', '.join(map(number, self.interval))}]" if self.interval else "-"
        covers = {True: "yes", False: "no", None: "-"}[self.covers]
        faults = ", ".join(["harmed"] * self.harmed + ["false claim"] * self.false_claim)
        return LAYOUT.format(self.name, *figures, interval, covers, self.verdict, round(self.seconds), faults).rstrip()


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def summary(scores: list[Score], failed: int) -> str:
    gains = [np.clip(score.gain, -1, 1) for score in scores if score.gain is not None]  # No one case decides the mean.
    parts = {
        "mean gain": number(np.mean(gains) if gains else None),
        "harmed": sum(score.harmed for score in scores),
        "false claims": sum(score.false_claim for score in scores),
        "clear wins claimed": share([score.claimed for score in scores if (score.gain or 0) > 0.5]),
        "claims over a near-optimal teacher": share([score.claimed for score in scores if score.gain is None]),
        "intervals cover": share([score.covers for score in scores if score.covers is not None]),
        "failed": failed,
    }
    return ", ".join(f"{label} {value}" for label, value in parts.items())
