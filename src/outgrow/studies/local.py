"""Runs jobs in processes on this machine. One that crashes takes only its own job with it."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
from contextlib import suppress
from typing import Any

from outgrow.studies.worker import ONE_THREAD


class LocalWorkers:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._idle: queue.SimpleQueue[subprocess.Popen[str]] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[str]] = []

    def run(self, job: dict[str, Any], files: dict[str, list[str]]) -> str | None:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._start()
        assert worker.stdin is not None
        assert worker.stdout is not None
        with suppress(BrokenPipeError):
            print(json.dumps(job), file=worker.stdin, flush=True)
        if not (answer := worker.stdout.readline()):
            return f"Its process ended with the status {worker.wait()}. It may have run out of memory."
        self._idle.put(worker)
        return json.loads(answer)

    def close(self) -> None:
        for worker in self._started:
            worker.kill()
        for worker in self._started:
            with suppress(BrokenPipeError), worker:
                pass

    def _start(self) -> subprocess.Popen[str]:
        # It finds modules where this program does, and only there.
        variables = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(os.path.abspath(one) for one in sys.path)}  # noqa: PTH100
        command, pipe = [sys.executable, "-P", "-m", "outgrow.studies.worker"], subprocess.PIPE
        self._started.append(
            worker := subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables, encoding="utf-8")
        )
        return worker
