import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import outgrow
from outgrow.studies.answers import answer
from outgrow.studies.claims import Claim
from outgrow.studies.figures import Chart
from outgrow.studies.rows import Row

PROBE = """<script>onload = () => document.body.textContent = JSON.stringify({
  title: document.title, first: document.querySelector("h1 + p").textContent,
  bold: document.querySelectorAll("b").length,
  widths: [...document.images].map(image => image.naturalWidth),
  overflows: document.documentElement.scrollWidth > innerWidth,
  links: document.querySelectorAll("[href], [src]:not([src^='data:'])").length,
})</script>"""


def rows_of(**returns):
    figures = {"teacher_return": 10, "random_return": 0}
    return [
        Row({"env": "E", "learner": name, "teacher": "T"}, seed, "", figures | {"return": one, "lead": one - 10}, [])
        for name, own in returns.items()
        for seed, one in enumerate(own)
    ]


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [
        ({}, "holds"),
        ({"above": 0.2}, "unclear"),
        ({"above": 0.6}, "does not hold"),
        ({"above": -0.6, "below": 0.6}, "holds"),
        ({"below": 0.05}, "does not hold"),
    ],
)
def test_a_claim_pairs_seeds_and_measures_in_the_teachers_reach(bounds, verdict):
    claim = Claim.of({"text": "A leads", "runs": {"learner": "a"}, "against": {"learner": ["b", "c"]}} | bounds)
    finding = claim.test("E", rows_of(a=[3, 104, 205], b=[0, 100, 200], c=[2, 102, 202]))
    # The differences are 2, 3 and 4, and Student's t for two degrees of freedom is 4.303.
    assert finding.found.interval == pytest.approx((3 - 4.303 / 3**0.5, 3 + 4.303 / 3**0.5), abs=1e-3)
    assert finding.verdict == verdict


def test_one_seed_supports_no_claim():
    assert Claim.of({"text": "Good", "measure": "lead"}).test("E", rows_of(a=[99])).verdict == "unclear"


def test_the_answer_is_chosen_on_other_episodes_than_it_is_measured_on():
    rows = rows_of(lucky=[30, 31], chosen=[20, 20.1])
    rows = [row._replace(figures=row.figures | {"curve_return": row.labels["learner"] == "chosen"}) for row in rows]
    assert re.search("“chosen”, with a return of 20.1.* better than its teacher", answer("E", rows))


def test_a_figure_shows_means_and_a_teacherless_run_is_in_each_panel():
    def run(seed, height, **labels):
        return Row({"env": "E", **labels}, seed, "", {}, [{"env_steps": x, "return": x * height} for x in (1, 2)])

    rows = [run(seed, 1 + 2 * seed, learner="_a", teacher=name) for name in "TU" for seed in (0, 1)]
    figure, _ = Chart("Curves", "env_steps", panels=["teacher"]).draw([*rows, run(0, 5, learner="alone")])
    drawn = {axes.get_title(): [line.get_ydata().tolist() for line in axes.lines] for axes in figure.axes}
    assert drawn == {"teacher T": [[2, 4], [5, 10]], "teacher U": [[2, 4], [5, 10]]}
    assert [text.get_text() for text in figure.legends[0].texts] == ["_a", "alone"]


def test_the_report_needs_only_the_folder_and_names_stay_text_in_its_tables(finished, tmp_path):
    out = Path(shutil.copytree(finished / "out", tmp_path / "moved", ignore=shutil.ignore_patterns("*.html", "*.csv")))
    assert outgrow.report(out).file.read_bytes() == (finished / "out" / "report.html").read_bytes()
    rows = list(csv.DictReader((out / "results.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["learner"], float(row["return"]) < 0) for row in rows] == [("'=<b>$x$", True)] * 4
    assert (out / "figures" / "figure-02.pdf").read_bytes().startswith(b"%PDF")


def test_a_runs_own_report_can_be_written_again(tmp_path):
    run = Path(shutil.copytree(Path(__file__).parents[1] / "stored" / "1" / "alone", tmp_path / "run"))
    (run / "report.html").unlink()
    assert "It is unclear whether" in outgrow.report(run).file.read_text(encoding="utf-8")


def test_in_a_browser_the_page_leads_with_the_answer_shows_its_figures_and_runs_nothing(finished, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium is installed")
    page = tmp_path / "page.html"
    page.write_text((finished / "out" / "report.html").read_text(encoding="utf-8") + PROBE, encoding="utf-8")
    flags = "--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking --no-proxy-server"
    offline = (
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--window-size=500,800",
    )
    dom = subprocess.check_output([browser, *flags.split(), *offline, "--dump-dom", page.as_uri()], timeout=120)
    seen = json.loads(re.search(rb"<body>(.*)</body>", dom)[1])
    assert seen["title"].startswith("Outgrow: &lt;script&gt;")
    assert seen["first"].startswith("On toys:Corridor-v0, the best of 2")
    assert (len(seen["widths"]), min(seen["widths"]) > 300) == (2, True)
    assert (seen["bold"], seen["links"], seen["overflows"]) == (0, 0, False)


def test_a_setting_that_is_also_measured_keeps_its_column(finished):
    points = csv.DictReader((finished / "out" / "curves.csv").read_text(encoding="utf-8").splitlines())
    assert {point["given_imitation_weight"] for point in points} == {"1.0", "2.0"}


def test_a_log_of_ones_own_gets_its_panel_and_any_name_can_be_drawn():
    labels = [{"teacher": "T", "epsilon": 0.1}, {"teacher": "T", "epsilon": 0.2}, {"teacher": "log\0" + "x" * 500}]
    rows = [Row({"env": "E", **own}, 0, "", {}, [{"updates": 1, "return": 1}]) for own in labels]
    figure, _ = Chart("Curves", "updates", panels=["teacher", "epsilon"]).draw(rows)
    assert re.fullmatch("teacher log x{87}…", figure.axes[2].get_title())


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("runs/score-*/done.json", "{", "", "folder is deleted"),
        ("runs/score-*/done.json", '"return": ', '"return": NaN, "other": ', "not finite"),
        ("runs/learner-*/done.json", '"return": ', '"return": "text", "other": ', "not finite"),
        ("study.json", '"env"', '"other"', "damaged study"),
        ("study.json", '"episodes"', '"other"', "damaged study"),
    ],
)
def test_a_damaged_file_is_named(finished, tmp_path, pattern, old, new, message):
    file = next(Path(shutil.copytree(finished / "out", tmp_path / "out")).glob(pattern))
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(outgrow.InputError, match=message):
        outgrow.report(tmp_path / "out")
