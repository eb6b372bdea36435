"""Time rejax's Double DQN on a gymnax task, in environment steps."""

import os

import jax
import jax.numpy as jnp
import rejax
from timing import Job, read_job, report


def build(job: Job) -> rejax.DQN:
    updates_per_tick, remainder = divmod(job["envs"], job["train_freq"])
    if remainder:
        raise ValueError("rejax updates after every step of the vector, so envs must be a multiple of train_freq.")
    learner = rejax.DQN.create(
        env=job["env"],
        agent_kwargs={"activation": "relu"},
        num_envs=job["envs"],
        num_epochs=updates_per_tick,
        batch_size=job["batch_size"],
        buffer_size=job["buffer_size"],
        fill_buffer=job["learning_starts"],
        target_update_freq=job["target_update_interval"],
        polyak=0.0,
        eps_start=job["epsilon"],
        eps_end=job["epsilon"],
        total_timesteps=job["steps"],
        eval_freq=job["steps"],
        skip_initial_evaluation=True,
    )
    # `create` accepts neither: it fixes the layers at 64 by 64 and evaluates on 128 episodes.
    return learner.replace(
        agent=learner.agent.clone(hidden_layer_sizes=tuple(job["hidden"])),
        eval_callback=lambda *_: None,
    )


def main(job: Job) -> None:
    # XLA's older CPU runtime, which this JAX still has, measured about 1.6 times as fast here as the default.
    # The flag is read when the first array is made.
    os.environ["XLA_FLAGS"] = f"--xla_cpu_use_thunk_runtime=false {os.environ.get('XLA_FLAGS', '')}"
    learner = build(job)
    advance = jax.jit(lambda state: learner.train(train_state=state)[0])
    # The first state holds Python numbers, whose weak types would cause a second compilation while timed.
    state = jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), learner.init_state(jax.random.PRNGKey(0)))

    def train() -> int:
        nonlocal state
        before = int(state.global_step)
        state = jax.block_until_ready(advance(state))
        return int(state.global_step) - before

    train()  # Compiles, and passes the start of learning.
    report(train, job["seconds"])


if __name__ == "__main__":
    main(read_job())
