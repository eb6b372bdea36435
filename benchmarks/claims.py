"""Run the four studies of the paper's claims on three tasks, print their findings, and draw the manual's figures.

Finished runs are kept in benchmarks/.results, so the command can be stopped and repeated.
"""

import argparse
from pathlib import Path

from matplotlib import rc_context
from speed import format_table

import outgrow
from outgrow.studies.figures import Chart
from outgrow.studies.report import PAPER

SEEDS = {"gymnax:Breakout-MinAtar": 3, "CartPole-v1": 5, "gymnax:Acrobot-v1": 5}
WEAK = {"teacher": ["20%"]}
FIGURES = {
    "teacher-quality": {"teachers": Chart("", "teacher_return")},
    "exploration": {"exploration": Chart("", "epsilon")},
    "adaptive-weight": {"adaptive": Chart("", "teacher_return")},
    "online-ratio": {
        "online": Chart("", "env_steps", only=WEAK),
        "share": Chart("", "env_steps", "demo_share", only=WEAK),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / ".results" / "claims")
    out, lines = parser.parse_args().out, {}
    for name, charts in FIGURES.items():
        rows = []
        for env, seeds in SEEDS.items():
            report = outgrow.study(name, env=env, seeds=seeds, out=out / env.replace(":", "-"))
            rows += report.rows
            for one in report.findings:
                lines.setdefault(one.text, {"Claim": one.text})[env] = f"{one.verdict}: {one.found}"
        for stem, chart in charts.items():
            with rc_context(PAPER):
                chart.draw(rows)[0].savefig(Path(__file__).parents[1] / "docs" / "figures" / f"{stem}.png", dpi=110)
    print(format_table(list(lines.values())))


if __name__ == "__main__":
    main()
