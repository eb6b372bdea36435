"""Carries a job to its end, in a run folder if there is one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from outgrow.applications.job import Job
from outgrow.applications.keeping import Finished, run_once
from outgrow.applications.progress import progress_display
from outgrow.applications.results import Member, Training
from outgrow.applications.tensorboard import Board
from outgrow.core.errors import DivergedError, OutgrowError
from outgrow.core.storage import PathLike
from outgrow.evaluation.verdict import Verdict, figure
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
) -> Finished:
    updates, steps = job.lengths(updates, steps)
    # A buffer larger than the run would only make checkpoints large.
    job = replace(job, settings=replace(job.settings, buffer_size=min(job.settings.buffer_size, steps or 1)))
    plan = job.plan(updates, steps)

    def run(folder: RunFolder | None, board: Board) -> Finished:
        course = job.course(plan)
        follow_course(course, progress, folder, board)
        training = _training(job, course, folder)
        verdict = judge(training) if judge else None
        return Finished(training, verdict, verdict.teacher_return if verdict else course.leader.teacher_return)

    command = {"command": "improve" if judge else "train", "updates": updates, "steps": steps}
    return run_once(run, command | job.description(), job.sources, out, progress, tensorboard)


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
