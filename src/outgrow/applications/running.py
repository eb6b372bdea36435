"""Carries a job to its end, in a run folder if there is one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from outgrow.applications.job import Job
from outgrow.applications.progress import progress_display
from outgrow.applications.report import write_report
from outgrow.applications.results import Member, Training
from outgrow.applications.tensorboard import Board
from outgrow.core.errors import DivergedError, InputError, OutgrowError
from outgrow.core.storage import PathLike
from outgrow.evaluation.verdict import Verdict, figure
from outgrow.policy.policy import load
from outgrow.training.course import Course
from outgrow.training.run_folder import RunFolder

Judge = Callable[[Training], Verdict]


def run_job(
    job: Job,
    updates: int | None,
    steps: int | None,
    out: PathLike | None,
    progress: bool,
    judge: Judge | None = None,
    *,
    tensorboard: bool = False,
) -> tuple[Training, Verdict | None]:
    updates, steps = job.lengths(updates, steps)
    # A buffer larger than the run would only make checkpoints large.
    job = replace(job, settings=replace(job.settings, buffer_size=min(job.settings.buffer_size, steps or 1)))
    plan, board = job.plan(updates, steps), Board(out, tensorboard)

    def run(folder: RunFolder | None) -> tuple[Course, Training, Verdict | None]:
        course = job.course(plan)
        follow_course(course, progress, folder, board)
        board.show([pupil.history for pupil in course.pupils])  # A resumed run may have had no chunk left.
        training = _training(job, course, folder)
        return course, training, judge and judge(training)

    if out is None:
        return run(None)[1:]
    folder = RunFolder(out)
    command = {"command": "improve" if judge else "train", "updates": updates, "steps": steps}
    with folder.claim(command | job.description()), board:
        if (result := folder.result()) is None:
            course, training, verdict = run(folder)
            result = {
                "training": training.to_json(),
                "verdict": verdict and verdict.to_json(),
                "teacher_return": course.leader.teacher_return if verdict is None else verdict.teacher_return,
                "log": job.sources.log_name,
                "teachers": [teacher.name for teacher in job.sources.teachers],
                "editions": job.sources.editions,
            }
            write_report(folder, result)
            folder.finish(result)
            return training, verdict
        if tuple(result["editions"]) != job.sources.editions:
            raise InputError(
                f"The environment or a teacher has changed since the run in {out} finished. Choose another folder."
            )
        if progress:
            print(f"The run in {out} had finished already. This is its stored result.", file=sys.stderr)
        training, verdict = _stored(folder, result)
        board.show([member.history for member in training.members])
        return training, verdict


def follow_course(course: Course, progress: bool, folder: RunFolder | None = None, board: Board | None = None) -> None:
    if folder:
        folder.resume(course)
    try:
        with progress_display(progress) as show:
            for phase, done, score in course.run():
                activity = "steps in the environment" if phase.online else "updates on the log"
                show(activity, done, phase.length, "" if score is None else f"(return {figure(score)})")
                if board:
                    board.show([pupil.history for pupil in course.pupils])
                if folder:
                    folder.checkpoint(course, only_if_due=True)
    except OutgrowError as error:
        # The chunk that failed is lost, but every policy that the course holds is from before it.
        if folder and course.leader.history:
            folder.save_outputs(course)
            error.add_note(f"The last good policy is in {folder.path}.")
        if folder:
            diverged = isinstance(error, DivergedError)
            error.add_note("Other settings need a new folder." if diverged else "The same command resumes the run.")
        raise
    if folder:
        folder.checkpoint(course)


def _training(job: Job, course: Course, folder: RunFolder | None) -> Training:
    pupils = course.pupils
    return Training(
        algorithm=job.algorithm,
        members=[
            Member(variation, pupil.best, pupil.best_score, pupil.history)
            for variation, pupil in zip(job.variations, pupils, strict=True)
        ],
        leader=pupils.index(course.leader),
        updates=course.engine.updates,
        env_steps=max(map(course.env_steps, pupils)),
        teacher_queries=max(map(course.teacher_queries, pupils)),
        notes=job.notes,
        folder=folder.path if folder else None,
    )


def _stored(folder: RunFolder, result: dict[str, Any]) -> tuple[Training, Verdict | None]:
    def with_tuples(saved: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}

    listed = result["training"]["members"]
    members = [
        Member(**one, policy=load(folder.member_file(index) if len(listed) > 1 else folder.path), history=history)
        for index, (one, history) in enumerate(zip(listed, folder.histories(len(listed)), strict=True))
    ]
    training = replace(Training(**with_tuples(result["training"]), folder=folder.path), members=members)
    return training, result["verdict"] and Verdict(**with_tuples(result["verdict"]))
