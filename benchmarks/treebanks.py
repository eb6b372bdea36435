"""Train and run Outgrow's parser beside UDPipe 1 on Universal Dependencies treebanks, both with their defaults.

Each folder holds files named *train.conllu, *dev.conllu and *test.conllu. Both sides get gold tags, and the official
scorer judges their output. Finished runs are kept in the output folder, so the command can be stopped and repeated.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from speed import Peer, describe_processor, format_table, install, run
from udtools import udeval

import outgrow

UDPIPE = Peer("udpipe", "udpipe_parser.py", ({},))
OUTGROW = sys.executable, "-m", "outgrow", "parser"
REPEATS, COPIES = 3, 10


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def trained(name: Path, train: tuple, parse: tuple, test: Path) -> dict[str, float]:
    """The seconds that the training command takes, and the official scores of the parsing command's output."""
    if not (kept := name.with_suffix(".json")).exists():
        seconds = seconds_of(lambda: run(*train))
        (output := name.with_suffix(".conllu")).write_text(run(*parse), encoding="utf-8")
        scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (test, output)))
        kept.write_text(json.dumps({"seconds": seconds, "uas": scores["UAS"].f1, "las": scores["LAS"].f1}))
    return json.loads(kept.read_text())


def compare(folder: Path, out: Path, seeds: list[int]) -> list[dict[str, str]]:
    train, dev, test = (next(folder.glob(f"*{part}.conllu")) for part in ("train", "dev", "test"))
    peer, model = install(UDPIPE, sys.executable), out / "model.udpipe"
    (large := out / "large.conllu").write_bytes(test.read_bytes() * COPIES)
    words = sum(map(len, outgrow.parser.read(test)))

    def udpipe(**job: object) -> tuple:
        return peer.python, peer.script, json.dumps({"model": model, **job}, default=str)

    ours = []
    for seed in seeds:
        command = *OUTGROW, "train", train, "--dev", dev, "--seed", seed, "--out", (parser := out / f"seed-{seed}")
        ours.append(trained(parser, command, (*OUTGROW, "run", parser, test), test))
        own = outgrow.parser.score(parser, test)
        assert abs(own.uas - ours[-1]["uas"]) + abs(own.las - ours[-1]["las"]) < 1e-9, "the scorers disagree"
    theirs = [trained(out / "udpipe", udpipe(train=train, dev=dev), udpipe(input=test), test)]
    loaded = outgrow.parser.load(parser)

    def peer_call() -> float:
        result = json.loads(run(*udpipe(input=test, seconds=1)))
        return result["seconds"] / result["count"]

    def command_seconds(*command: object) -> Callable[[], float]:
        return lambda: seconds_of(lambda: run(*command))

    timings = {
        "Words a second, loaded": (words, lambda: seconds_of(lambda: str(outgrow.parser.run(loaded, test))), peer_call),
        "By command": (words, command_seconds(*OUTGROW, "run", parser, test), command_seconds(*udpipe(input=test))),
        f"By command, {COPIES} copies": (
            words * COPIES,
            command_seconds(*OUTGROW, "run", parser, large),
            command_seconds(*udpipe(input=large)),
        ),
    }
    lines = [
        {"Treebank": folder.name, "Parser": name}
        | {key.upper(): ", ".join(f"{100 * one[key]:.2f}" for one in runs) for key in ("uas", "las")}
        | {"Training": f"{statistics.median(one['seconds'] for one in runs):.0f} s"}
        for name, runs in (("Outgrow", ours), ("UDPipe 1", theirs))
    ]
    for heading, (count, *sides) in timings.items():
        rounds = [[side() for side in sides] for _ in range(REPEATS)]  # In turn, so a slow spell falls on both.
        for line, seconds in zip(lines, zip(*rounds, strict=True), strict=True):
            line[heading] = f"{count / statistics.median(seconds):,.0f}"
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / ".results" / "treebanks")
    arguments, lines = parser.parse_args(), []
    for folder in arguments.folders:
        (out := arguments.out / folder.name).mkdir(parents=True, exist_ok=True)
        lines += compare(folder, out, arguments.seeds)
    print(format_table(lines), describe_processor(), sep="\n\n")


if __name__ == "__main__":
    main()
