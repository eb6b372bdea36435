"""Parse CROHME's handwritten formulas: the defaults, each method with and without memory, and degraded oracles.

The folder holds train, test2013 and test2014. Settings were chosen on test2013 with other seeds, and every figure is
from test2014. Finished runs are kept in benchmarks/.results, so the command can be stopped and repeated.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from learning import RESULTS, file_of, summarise, take_a_core
from speed import format_table, run

import outgrow

SMALL = {"steps": 300_000, "hidden": (64, 64), "embedding": 8, "dropout": 0.0, "progress": False}
"""Natural steps are dear, so the comparison gives every method a small network and two passes over the data."""
METHODS: dict[str, dict[str, Any]] = {
    "AggreVaTe with imitation": {"algorithm": "aggrevate", "learning_rate": 6e-3},
    "AggreVaTeD, natural": {"algorithm": "aggrevated-natural"},
    "AggreVaTeD, plain": {"algorithm": "aggrevated", "learning_rate": 1e-2},
    "DAgger": {"algorithm": "dagger", "learning_rate": 6e-3},
    "Supervised": {"algorithm": "supervised", "learning_rate": 6e-3},
    "Surpass": {"algorithm": "surpass", "learning_rate": 3e-3},
    "Natural policy gradient": {"algorithm": "npg"},
}
CONDITIONS: dict[str, dict[str, Any]] = {
    "Feed-forward": {},
    "LSTM": {"lstm": 32},
    "Half the answers random": {"oracle_noise": 0.5},
    "The rule's trees": {"oracle": outgrow.parser.geometric_rule},
}
data: dict[str, list] = {}


def start_worker(cores: Any, items: dict[str, list]) -> None:
    take_a_core(cores)
    data.update(items)


def run_one(job: tuple[str, str, int]) -> str:
    condition, method, seed = job
    parser = outgrow.parser.train(data["train"], seed=seed, **SMALL | METHODS[method] | CONDITIONS[condition]).parser
    file_of(*job).write_text(json.dumps((score := outgrow.parser.score(parser, data["test2014"])).to_json()))
    return f"{condition}, {method}, seed {seed}: {score.figures()}"


def compare(folder: Path, seeds: list[int]) -> None:
    cells = [(condition, method) for condition in CONDITIONS for method in METHODS]
    # Policy gradient never asks the oracle, and Surpass is here for what it makes of a poor one.
    cells = [cell for cell in cells if cell[0] in ("Feed-forward", "LSTM") or cell[1] != "Natural policy gradient"]
    cells.remove(("LSTM", "Surpass"))
    if waiting := [(*cell, seed) for cell in cells for seed in seeds if not file_of(*cell, seed).exists()]:
        items = {name: outgrow.parser.read(folder / name, on_fault=print) for name in ("train", "test2014")}
        context, available = multiprocessing.get_context("spawn"), os.sched_getaffinity(0)
        cores = context.Queue()
        for core in available:
            cores.put(core)
        with context.Pool(len(available), start_worker, (cores, items)) as pool:
            # A cell's seeds go to one worker, which then compiles once.
            for line in pool.imap_unordered(run_one, waiting, chunksize=len(seeds)):
                print(line, file=sys.stderr, flush=True)

    def figure(condition: str, method: str, name: str) -> str:
        if (condition, method) not in cells:
            return ""
        return summarise([100 * json.loads(file_of(condition, method, seed).read_text())[name] for seed in seeds])

    for name in ("uas", "las"):
        lines = [{name.upper(): method} | {one: figure(one, method, name) for one in CONDITIONS} for method in METHODS]
        print(format_table(lines), end="\n\n")


def defaults(folder: Path, seed: int) -> None:
    if not (kept := file_of("crohme", "defaults", seed)).exists():
        with tempfile.TemporaryDirectory() as out:
            command, start = (sys.executable, "-m", "outgrow", "parser"), time.perf_counter()
            run(*command, "train", folder / "train", "--seed", str(seed), "--out", out)
            seconds = time.perf_counter() - start
            score = json.loads(run(*command, "score", out, folder / "test2014", "--json"))
        kept.write_text(json.dumps({"seconds": round(seconds)} | score))
    print(f"seed {seed}: {kept.read_text()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["defaults", "methods"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    if arguments.part == "methods":
        compare(arguments.folder, arguments.seeds)
    for seed in arguments.seeds * (arguments.part == "defaults"):
        defaults(arguments.folder, seed)


if __name__ == "__main__":
    main()
