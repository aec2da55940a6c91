"""What every benchmark shares: a row of results, a stopwatch, and where real videos are."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """Seconds for one job. With a peer, `target` is a ratio to reach; without, a time to beat."""

    job: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    target: float | None = None
    note: str = ""

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return (
            self.ours <= self.target if self.peer is None else self.peer >= self.target * self.ours
        )


def best_time(function: Callable[[], object], repeats: int = 5) -> float:
    """The shortest of `repeats` calls, so that one slow first call does not count."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def data_folder() -> Path:
    """The folder with jhmdb/ and ucf101/: VHASH_DATA, or shared/data beside the checkout."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get("VHASH_DATA", beside))
