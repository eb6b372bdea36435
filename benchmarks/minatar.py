"""Double DQN on the five MinAtar games at a million frames, beside the published DQN.

The published figures are read from the learning curves in Young and Tian's MinAtar repository. They are returns at
ε = 0.1 with all six actions, so the policies here get all six actions too, and are scored both at that ε and greedily.
Finished runs are kept in the output folder, so the command can be stopped and repeated.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import outgrow

PUBLISHED = {"Asterix": 7, "Breakout": 9, "Freeway": 48, "Seaquest": 1, "SpaceInvaders": 33}
FRAMES = 1_000_000
SCORED_STEPS = 60_000


def run(game: str, seed: int) -> dict[str, float]:
    task, start = {"env": f"gymnax:{game}-MinAtar", "all_actions": True, "progress": False}, time.perf_counter()
    policy = outgrow.train("ddqn", steps=FRAMES, eval_share=0, seed=seed, **task).policy
    seconds = time.perf_counter() - start
    exploring = outgrow.collect(policy, steps=SCORED_STEPS, epsilon=0.1, seed=seed, **task).finished_returns.mean()
    greedy = outgrow.evaluate(policy, seed=seed, **task).student_return
    return {"exploring": exploring, "greedy": greedy, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / ".results" / "minatar")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    print("| Game | Published | At ε = 0.1, by seed | Greedy, mean | Seconds a run |\n|---|---|---|---|---|")
    for game in arguments.games:
        runs = []
        for seed in arguments.seeds:
            if not (file := arguments.out / f"{game}-{seed}.json").exists():
                file.write_text(json.dumps(run(game, seed)))
            runs.append(json.loads(file.read_text()))
        exploring = ", ".join(f"{one['exploring']:.1f}" for one in runs)
        greedy, seconds = (np.mean([one[name] for one in runs]) for name in ("greedy", "seconds"))
        print(f"| {game} | {PUBLISHED[game]} | {exploring} | {greedy:.1f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
