"""Keeps a run's result in its folder, and hands it back if the run has finished before."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from outgrow.applications.report import write_report
from outgrow.applications.results import Member, Training
from outgrow.applications.sources import Sources
from outgrow.applications.tensorboard import Board
from outgrow.core.errors import InputError
from outgrow.core.storage import PathLike
from outgrow.evaluation.verdict import Verdict
from outgrow.policy.policy import load
from outgrow.training.run_folder import RunFolder


class Finished(NamedTuple):
    training: Training
    verdict: Verdict | None
    teacher_return: float | None


def run_once(
    run: Callable[[RunFolder | None, Board], Finished],
    description: Mapping[str, Any],
    sources: Sources,
    out: PathLike | None,
    progress: bool,
    tensorboard: bool,
) -> Finished:
    """`description` holds all that decides the result."""
    board = Board(out, tensorboard)
    if out is None:
        return run(None, board)
    folder = RunFolder(out)
    with folder.claim(description), board:
        if (result := folder.result()) is None:
            finished = run(folder, board)
            result = {
                "training": finished.training.to_json(),
                "verdict": finished.verdict and finished.verdict.to_json(),
                "teacher_return": finished.teacher_return,
                "log": sources.log_name,
                "teachers": [teacher.name for teacher in sources.teachers],
                "editions": sources.editions,
            }
            write_report(folder, result)
            folder.finish(result)
        elif tuple(result["editions"]) != sources.editions:
            raise InputError(
                f"The environment or a teacher has changed since the run in {out} finished. Choose another folder."
            )
        else:
            if progress:
                print(f"The run in {out} had finished already. This is its stored result.", file=sys.stderr)
            finished = _stored(folder, result)
        board.show([member.history for member in finished.training.members])
        return finished


def _stored(folder: RunFolder, result: dict[str, Any]) -> Finished:
    saved = result["training"]
    count = len(saved["members"])
    members = [
        Member(**one, policy=load(folder.member_file(index) if count > 1 else folder.path), history=history)
        for index, (one, history) in enumerate(zip(saved["members"], folder.histories(count), strict=True))
    ]
    training = Training(**saved | {"members": members, "notes": tuple(saved["notes"])}, folder=folder.path)
    return Finished(training, result["verdict"] and Verdict.from_json(result["verdict"]), result["teacher_return"])
