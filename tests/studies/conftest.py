import pytest

import outgrow

RULES = "from helpers import RIGHT\n\n\ndef right(cell):\n    cell[0] > 6 and print('noise')\n    return RIGHT\n"
STUDY = """
title = "<script>document.title = 'ran'</script>"
env = "toys:Corridor-v0"
seeds = 2
episodes = 4
points = 2
point_episodes = 2

[teachers]
own = "rules.py:right"

[logs]
steps = 200
epsilon = 0.5

[[learners]]
name = "=<b>$x$"
updates = 160
hidden = [8]
batch_size = 16
imitation = "constant"
imitation_weight = [1, 2]

[[claims]]
text = "It ties with its teacher."
measure = "lead"
above = -0.1
below = 0.1
"""


@pytest.fixture(scope="session")
def write_study():
    def write(folder, text=STUDY):
        (folder / "rules.py").write_text(RULES)
        (folder / "helpers.py").write_text("RIGHT = 1\n")
        (folder / "study.toml").write_text(text, encoding="utf-8")
        return folder / "study.toml"

    write.text = STUDY
    return write


@pytest.fixture(scope="session")
def finished(tmp_path_factory, write_study):
    """A folder with a study's files and, in out, its results."""
    folder = tmp_path_factory.mktemp("study")
    assert not outgrow.study(write_study(folder), out=folder / "out", workers=1, progress=False).failures
    return folder
