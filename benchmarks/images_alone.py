"""`outgrow improve` on MinAtar logs without the game, and then every candidate's true return in it.

Each teacher is Double DQN after a short training. A case is GAME:EPSILON, the chance of a random action in its log.
"""

import argparse
from pathlib import Path

import outgrow

CASES = ["Breakout:0.1", "SpaceInvaders:0.1"]
TEACHER_STEPS, LOGGED_STEPS, EPISODES = 80_000, 50_000, 400
FOLDER = Path(__file__).parent / ".results" / "teachers"


def run(case: str, seed: int) -> None:
    game, epsilon = case.split(":")
    task = {"env": f"gymnax:{game}-MinAtar", "progress": False}
    teacher = outgrow.train("ddqn", steps=TEACHER_STEPS, eval_share=0, out=FOLDER / game, **task).policy
    log = outgrow.collect(teacher, steps=LOGGED_STEPS, epsilon=float(epsilon), seed=seed, **task)
    result = outgrow.improve(log, seed=seed, progress=False)
    findings = result.findings
    judges = ", ".join(f"{one.predicted:.1f}{'' if one.is_trusted else ' (dropped)'}" for one in findings.calibrations)
    print(f"{case}: {result.verdict}. Logged {result.teacher_return:.1f}, predicted {judges}.", *findings.obstacles)
    for place, (member, said) in enumerate(zip(result.training.members, findings.candidates, strict=True)):
        true = outgrow.evaluate(member.policy, episodes=EPISODES, **task).student_return
        guess = "" if said.estimate is None else f"estimate {said.estimate:6.1f}"
        print(f"{'*' if place == findings.chosen else ' '} {said.name:28} true {true:6.1f}  {guess}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for case in arguments.cases:
        run(case, arguments.seed)
