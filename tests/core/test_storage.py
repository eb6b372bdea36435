import numpy as np
import pytest

from outgrow.core.errors import InputError
from outgrow.core.storage import atomic_write, load_tree, save_tree


def test_a_tree_comes_back_as_it_was(tmp_path):
    strided = np.arange(6, dtype=np.float32).reshape(2, 3).T
    save_tree(tmp_path / "f", {"a": [strided, None, {"b": np.int32(3)}], "c": "text"}, kind="policy", version=1)
    tree = load_tree(tmp_path / "f", kind="policy", version=1)
    np.testing.assert_array_equal(tree["a"][0], strided)
    assert tree["a"][1:] == [None, {"b": 3}]
    assert tree["a"][2]["b"].shape == ()
    assert tree["c"] == "text"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail_midway():
        with atomic_write(tmp_path / "f") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "f").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("f", "whole")]


@pytest.mark.parametrize(("kind", "version", "message"), [("log", 2, "holds a policy"), ("policy", 1, "Upgrade")])
def test_another_kind_or_a_newer_version_is_refused(tmp_path, kind, version, message):
    save_tree(tmp_path / "f", {}, kind="policy", version=2)
    with pytest.raises(InputError, match=message):
        load_tree(tmp_path / "f", kind=kind, version=version)
