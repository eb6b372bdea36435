"""Outgrow's side of the speed benchmark. It uses only public calls."""

from typing import Any

import numpy as np
from peers.timing import Job, read_job, report

import outgrow

CALL_UPDATES = 10_000
CALL_STEPS = 100_000
SURVEY_STEPS = 2_700
"""Room in DAgger's budget for the play that sets its scales."""


def q_settings(job: Job) -> Job:
    # Like the peers, it neither scores snapshots nor shows progress.
    plain = {"layer_norm": False, "dueling": False} if "images" in job else {}
    return {"hidden": job["hidden"], "batch_size": job["batch_size"], "eval_share": 0, "progress": False, **plain}


def time_offline(job: Job) -> None:
    """DQfD, so the margin loss is computed as well, which the peer does not do."""
    log = random_images(job) if "images" in job else outgrow.read_log(job["log"])
    options = {"n_step": job["n_step"], "replay": job["replay"], "target_period": job["target_update_interval"]}
    agent = outgrow.DQfD(**q_settings(job), **options).fit(log, updates=job["updates"])

    def work() -> int:
        before = agent.updates
        return agent.fit(log, updates=job.get("our_updates", CALL_UPDATES)).updates - before

    report(work, job["seconds"])


def random_images(job: Job) -> Any:
    steps, random = job["log_steps"], np.random.default_rng(0)
    if job["images"] == "minatar":
        images = random.integers(2, size=(steps, 10, 10, 4), dtype=np.uint8)
    else:
        frames = random.integers(256, size=(steps // 1000, 1003, 84, 84), dtype=np.uint8)
        frames[:, :3] = 0
        images = np.stack([frames[:, first : first + 1000] for first in range(4)], axis=2).reshape(steps, 4, 84, 84)
    ends = np.arange(1, steps + 1) % 1000 == 0
    actions, rewards = random.integers(job["actions"], size=steps), random.random(steps)
    return outgrow.read_log({"observations": images, "actions": actions, "rewards": rewards, "terminals": ends})


def time_population(job: Job) -> None:
    """The rate is that of all members together. Each call starts afresh, so their set-up is timed too."""
    log, seeds = random_images(job), {"seed": range(job["members"])}

    def train(updates: int) -> int:
        outgrow.train("dqfd", log=log, updates=updates, vary=seeds, n_step=1, **q_settings(job))
        return updates * job["members"]

    train(16)
    report(lambda: train(job["our_updates"]), job["seconds"])


def time_online(job: Job) -> None:
    agent = outgrow.DoubleDQN(
        ("gymnax:" if job["kind"] == "compiled" else "") + job["env"],
        **q_settings(job),
        **{name: job[name] for name in ("train_freq", "buffer_size", "learning_starts")},
        n_envs=job["envs"],
        n_step=1,
        target_period=job["target_update_interval"] // job["train_freq"],
        exploration_initial_eps=job["epsilon"],
        exploration_final_eps=job["epsilon"],
    ).fit_online(job["steps"])

    def work() -> int:
        before = agent.env_steps
        return agent.fit_online(job.get("our_steps", CALL_STEPS)).env_steps - before

    report(work, job["seconds"])


def time_dagger(job: Job) -> None:
    """Timed whole, compilation included. Only labelled samples count, not the steps that set the scales."""
    train, weights = outgrow.train, np.array(job["teacher_weights"])
    round_steps = job["steps"] // job["rounds"]

    def work() -> int:
        training = train(
            "dagger",
            env=job["env"],
            teacher=lambda observation: int(observation @ weights > 0),
            steps=job["steps"] + SURVEY_STEPS,
            n_envs=job["envs"],
            round_steps=round_steps,
            gradient_steps=job["updates_per_round"],
            **q_settings(job),
        )
        if training.updates != job["rounds"] * job["updates_per_round"]:
            raise SystemExit(f"Outgrow made {training.updates} updates, which is not the job.")
        return round_steps * job["rounds"]

    report(work, 0)


if __name__ == "__main__":
    job = read_job()
    kinds = {"offline": time_offline, "online": time_online, "compiled": time_online, "dagger": time_dagger}
    (time_population if "members" in job else kinds[job["kind"]])(job)
