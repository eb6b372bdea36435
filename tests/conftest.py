import os
from pathlib import Path

import pytest
from toys import always_right

import outgrow

# The tests compile many small programs, and XLA's older code generator does that in half the time.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters")


@pytest.fixture(scope="session")
def corridor_log():
    """A teacher that knows the way, but acts at random half the time."""
    return outgrow.collect(always_right, env="Corridor-v0", steps=1500, epsilon=0.5, progress=False)


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("other people's data is not at hand")
    return folder
