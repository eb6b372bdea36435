"""How well each method learns from a teacher that can be queried, as means over seeds with 95% intervals.

Each finished run is kept in .results/, so the same command goes on where it stopped.
"""

import argparse
import json
import math
import multiprocessing
import os
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import jax
import numpy as np
import tasks
from speed import format_table
from tasks import TASKS, Task

import outgrow
from outgrow.applications.request import make_job
from outgrow.applications.running import follow_course
from outgrow.applications.sources import Sources, open_sources
from outgrow.core.statistics import mean_interval
from outgrow.evaluation.episodes import play
from outgrow.training.plan import USEFUL_SURVEY_STEPS, Phase, Plan

RESULTS = Path(__file__).resolve().parent / ".results"
BUDGETS = {"CartPole": 50_000, "Acrobot": 100_000, "MountainCar": 150_000, "LunarLander": 200_000, "Pendulum": 100_000}
"""Steps for `improve`. They are under its default, to keep this benchmark short."""
Figures = dict[str, float]


def judged(task: Task, verdict: Any, training: Any) -> Figures:
    student, teacher = verdict.student_return, verdict.teacher_return
    return {
        "Teacher": teacher,
        "Student": student,
        "Difference": student - teacher,
        "Shortfall removed": (student - teacher) / (task.best - teacher),
        "Steps": training.env_steps,
        "Queries": training.teacher_queries,
    }


def trained(algorithm: str, task: Task, seed: int, **settings: Any) -> Figures:
    teacher = None if algorithm == "npg" else task.teacher
    training = outgrow.train(algorithm, env=task.env, teacher=teacher, seed=seed, progress=False, **settings)
    verdict = outgrow.evaluate(training.policy, env=task.env, against=task.teacher, seed=seed, progress=False)
    return judged(task, verdict, training)


def improved(task: Task, steps: int, seed: int) -> Figures:
    result = outgrow.improve(env=task.env, teacher=task.teacher, steps=steps, seed=seed, progress=False)
    return judged(task, result, result.training) | {'Called "better"': result.verdict == "better"}


@cache  # Seeds then share their compiled programs.
def compiled_race(task: Task) -> tuple[Sources, float]:
    env, teacher = f"gymnax:{task.env}", tasks.WithExactValues(task)
    return open_sources(None, env, teacher, {}), outgrow.evaluate(jax.jit(task.teacher), env=env).student_return


def episodes_to_the_teachers_level(algorithm: str, task: Task, seed: int, round_steps: int) -> Figures:
    """Episodes begun before the policy first earns the teacher's return on 20 test episodes, in the compiled task.

    The teacher takes no steps of the roll-in, as those would change how long episodes are. Its opening survey counts.
    A run that has not got there after 60,000 steps counts with the episodes that it has used by then.
    """
    (sources, level), lanes = compiled_race(task), 4
    sources = sources if algorithm == "aggrevated" else replace(sources, teachers=())
    settings = {"round_steps": round_steps, "n_envs": lanes, "teacher_share": 0, "learning_rate_decay": 0}
    job = make_job(algorithm, sources, settings | {"seed": seed, "eval_share": 0})
    one_round = Plan((Phase(True, round_steps, 0),), survey=USEFUL_SURVEY_STEPS)
    course, tested, reached = job.course(one_round), 0, {}
    opening = lanes + math.ceil(USEFUL_SURVEY_STEPS / abs(level)) * len(sources.teachers)
    while len(reached) < 2 and course.engine.steps < 60_000:
        course.follow(one_round)
        follow_course(course, progress=False)
        policy, episodes = course.leader.newest, opening + course.leader.episodes
        if episodes >= 1.05 * tested:
            tested = episodes
            for samples in {False, True} - set(reached):
                player = replace(policy, actor=replace(policy.actor, samples=samples)).player(sources.spec)
                if play(sources.env, player, 20, seed, "race").returns.mean() >= level:
                    reached[samples] = episodes
    return {
        "Episodes, greedy": reached.get(False, episodes),
        "Episodes, sampling": reached.get(True, episodes),
        "Both got there": len(reached) == 2,
    }


def with_hidden_velocities(seed: int, lstm: int) -> Figures:
    source = {"env": tasks.blind_acrobot, "seed": seed, "progress": False}
    policy = outgrow.train("dagger", teacher=tasks.pump_with_full_sight, lstm=lstm, **source).policy
    verdict = outgrow.evaluate(policy, against=tasks.pump_with_full_sight, **source)
    floor, student, teacher = -498.9, verdict.student_return, verdict.teacher_return
    return {"Teacher": teacher, "Student": student, "Way from random to teacher": (student - floor) / (teacher - floor)}


def teacher_strength(task: Task, seed: int) -> Figures:
    space = gym.make(task.env).action_space
    space.seed(seed)
    options = {"env": task.env, "episodes": 20, "seed": seed, "progress": False}
    verdict = outgrow.evaluate(task.teacher, against=lambda _: space.sample(), **options)
    teacher, floor = verdict.student_return, verdict.teacher_return
    return {
        "Random": floor,
        "Teacher": teacher,
        "Best": task.best,
        "Way to the best": (teacher - floor) / (task.best - floor),
    }


def tables(lander_zip: str | None) -> dict[str, dict[str, Callable[[int], Figures]]]:
    pair = {name: TASKS[name] for name in ("CartPole", "Acrobot")}
    family = {
        "DAgger": partial(trained, "dagger", steps=50_000),
        "AggreVaTeD, natural": partial(trained, "aggrevated"),
        "AggreVaTeD, plain": partial(trained, "aggrevated", step="plain", steps=120_000),
    }
    racers = {
        f"{name}, rounds of {size}": partial(episodes_to_the_teachers_level, name.lower(), round_steps=size)
        for name in ("AggreVaTeD", "NPG")
        for size in (64, 256, 2048)
    }
    road = Task("Temptation-v0", tasks.SettlesForFive(), tasks.Temptation.BEST)
    zipped = {"LunarLander, DQN zip": Task("LunarLander-v3", lander_zip, 270)} if lander_zip else {}
    return {
        "teachers": {name: partial(teacher_strength, task) for name, task in TASKS.items()},
        "improve": {
            name: partial(improved, task, BUDGETS.get(name, 300_000)) for name, task in (TASKS | zipped).items()
        },
        "family": {
            f"{name}: {method}": partial(run, task) for name, task in pair.items() for method, run in family.items()
        },
        "episodes": {
            f"{name}: {racer}": partial(run, task) for name, task in pair.items() for racer, run in racers.items()
        },
        "temptation": {
            name: partial(trained, name, road, steps=30_000, teacher_share=0) for name in ("aggrevated", "npg")
        },
        "memory": {"LSTM of 32": partial(with_hidden_velocities, lstm=32)},
    }


def file_of(table: str, row: str, seed: int) -> Path:
    return RESULTS / f"{table}-{re.sub(r'[^a-z0-9]+', '-', row.lower())}-{seed}.json"


def take_a_core(cores: Any) -> None:
    """One core each, since XLA's threads slow to a crawl when they share."""
    warnings.simplefilter("ignore", FutureWarning)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {cores.get()})


def run_one(lander_zip: str | None, job: tuple[str, str, int]) -> str:
    table, row, seed = job
    started = time.monotonic()
    figures = tables(lander_zip)[table][row](seed)
    file_of(*job).write_text(json.dumps(figures))
    return f"{table}, {row}, seed {seed}, {time.monotonic() - started:.0f} s: {figures}"


def summarise(values: list[float]) -> str:
    if isinstance(values[0], bool):
        return f"{sum(values)} of {len(values)}"
    mean, (low, high) = np.mean(values), mean_interval(np.array(values, float))
    digits = 2 if abs(mean) < 10 else 1 if abs(mean) < 1000 else 0
    exact = (high - low < 0.02 * abs(mean) and abs(mean) >= 1000) or high == low
    return f"{mean:,.{digits}f}" + ("" if exact else f" ± {(high - low) / 2:,.{digits}f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables(None))} (default: all)")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100, help="the defaults were chosen on seeds below 100")
    parser.add_argument("--lander-zip", help="a Stable-Baselines3 LunarLander agent, for one more row")
    arguments = parser.parse_args()
    chosen = {name: tables(arguments.lander_zip)[name] for name in arguments.tables or tables(None)}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    jobs = [(table, row, seed) for seed in seeds for table, rows in chosen.items() for row in rows]
    RESULTS.mkdir(exist_ok=True)
    context = multiprocessing.get_context("spawn")
    available, cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else [0], context.Queue()
    for core in available:
        cores.put(core)
    with context.Pool(len(available), take_a_core, (cores,)) as pool:
        waiting = [job for job in jobs if not file_of(*job).exists()]
        for line in pool.imap_unordered(partial(run_one, arguments.lander_zip), waiting):
            print(line, flush=True)
    for table, rows in chosen.items():
        runs = {row: [json.loads(file_of(table, row, seed).read_text()) for seed in seeds] for row in rows}
        lines = [
            {table: row} | {name: summarise([run[name] for run in own]) for name in own[0]} for row, own in runs.items()
        ]
        print(f"\n{format_table(lines)}")


if __name__ == "__main__":
    main()
