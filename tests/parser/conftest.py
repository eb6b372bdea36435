import pytest
from scripts import treebank, write_formulas

import outgrow

SMALL = {"hidden": (32,), "embedding": 8, "n_envs": 32, "round_steps": 512, "gradient_steps": 16, "batch_size": 64}


@pytest.fixture(scope="session")
def small():
    return SMALL | {"steps": 12_000, "learning_rate": 0.01, "progress": False}


@pytest.fixture(scope="session")
def words(tmp_path_factory, small):
    """A folder with a treebank and, in run, its parser."""
    folder = tmp_path_factory.mktemp("words")
    for seed, (name, count) in enumerate({"train": 60, "dev": 10, "test": 30}.items()):
        (folder / f"{name}.conllu").write_text(treebank(count, seed), encoding="utf-8")
    outgrow.parser.train(folder / "train.conllu", dev=folder / "dev.conllu", out=folder / "run", **small)
    return folder


@pytest.fixture(scope="session")
def ink(tmp_path_factory, small):
    """A folder with formulas, two of them faulty, and in run their parser."""
    folder = tmp_path_factory.mktemp("ink")
    train = write_formulas(folder / "train" / "writer", 60)
    (train / "empty.InkML").write_text("")
    (train / "unlinked.inkml").write_text((train / "0.inkml").read_text().replace('href="a0"', 'href="z"'))
    write_formulas(folder / "test", 15, seed=1)
    outgrow.parser.train(folder / "train", out=folder / "run", **small)
    return folder
