"""What every side of the benchmark shares. Standard library only, since each side has its own environment."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

Job = dict[str, Any]


def read_job() -> Job:
    """The job, which is the script's one argument."""
    return json.loads(sys.argv[1])


def report(work: Callable[[], int], at_least_seconds: float) -> None:
    """Call `work`, which returns how much it did, until the time has passed, and print the result line.

    Sides differ in speed many times over, so one amount of work would be too short to time on one of them or
    too long to wait for on the other.
    """
    start = time.perf_counter()
    count = work()
    while (seconds := time.perf_counter() - start) < at_least_seconds:
        count += work()
    print(json.dumps({"count": count, "seconds": seconds}))
