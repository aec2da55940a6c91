"""Forked processes, which start with the parent's imports and so cost no start-up."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from pathlib import Path

_FORK = multiprocessing.get_context("fork")
_PATIENCE_SECONDS = 120


class Child:
    """Calls `work` in `folder`. The parent must not have computed anything with JAX."""

    def __init__(self, work: Callable[[], object], folder: Path) -> None:
        self._pipe, inlet = os.pipe()

        def run() -> None:
            os.chdir(folder)
            os.dup2(inlet, 1)
            os.dup2(inlet, 2)
            work()

        self._process = _FORK.Process(target=run)
        self._process.start()
        os.close(inlet)
        self.output = ""

    def signal(self, number: int) -> None:
        os.kill(self._process.pid, number)

    def expect(self, *statuses: int) -> int:
        """Wait for the end, which must come with one of these statuses and no traceback."""
        watchdog = threading.Timer(_PATIENCE_SECONDS, self._process.terminate)
        watchdog.start()
        with os.fdopen(self._pipe, errors="replace") as pipe:
            self.output = pipe.read()
        self._process.join()
        watchdog.cancel()
        watchdog.join()
        status = self._process.exitcode
        if status not in statuses or "Traceback" in self.output:
            raise AssertionError(f"status {status}\n{self.output}")
        return status


def computed(function: Callable[[], object], folder: Path) -> object:
    """The small result of a call in a child."""
    outlet, inlet = _FORK.Pipe(duplex=False)
    Child(lambda: inlet.send(function()), folder).expect(0)
    return outlet.recv()
