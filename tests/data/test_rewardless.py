"""A log without rewards can be imitated, and its zeros never pass for returns."""

import pandas as pd
import pytest
from toys import SMALL, Aim, always_right

import outgrow

TABLE = pd.DataFrame({"episode": [0] * 8 + [1] * 7, "cell": [*range(8), *range(1, 8)], "action": 1})
NEEDING_REWARDS = {
    "dqfd": lambda out: outgrow.train("dqfd", log=TABLE, out=out),
    "ddqn": lambda out: outgrow.train("ddqn", log=TABLE, env="Corridor-v0", out=out),
    "agent": lambda out: outgrow.DQfD("Corridor-v0").fit(TABLE),
    "improve": lambda out: outgrow.improve(TABLE, env="Corridor-v0", out=out),
    "improve amounts": lambda out: outgrow.improve(TABLE.assign(action=0.5), env=Aim, out=out),
    "evaluate": lambda out: outgrow.evaluate(always_right, env="Corridor-v0", against=TABLE),
}


@pytest.mark.parametrize("call", NEEDING_REWARDS.values(), ids=NEEDING_REWARDS)
def test_what_needs_rewards_refuses_before_it_starts(tmp_path, call):
    with pytest.raises(outgrow.InputError, match=r"needs rewards.*--step-reward"):
        call(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_cloning_works_and_claims_no_return_for_the_teacher():
    agent = outgrow.BC("Corridor-v0", **SMALL).fit(TABLE, updates=200)
    assert agent.predict([3.0]) == 1
    assert agent._course.leader.teacher_return is None
    assert outgrow.inspect(TABLE).mean_return is None


def test_one_reward_for_every_step_makes_it_comparable():
    verdict = outgrow.evaluate(always_right, env="Corridor-v0", against=TABLE, step_reward=-1, progress=False)
    assert verdict.teacher_return == -7.5


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.safetensors"])
def test_writing_invents_no_rewards(tmp_path, name):
    outgrow.write_log(outgrow.read_log(TABLE), tmp_path / name)
    assert not outgrow.read_log(tmp_path / name).rewarded
