"""Whole processes on the command line: cold (nothing compiled or cached), then warm."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import vhash_jax as vh
from benchmarks.timing import Row

COMMANDS = (
    "--help",
    "info",
    "extract videos --out features.npz",
    "train features.npz --out model",
    "train features.npz --out dch --method dch",
    "index videos --library library --model model",
    "evaluate features.npz --model model",
    "export library --out exported",
)


def run(command: str, folder: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "vhash_jax", *command.split()],
        cwd=folder,
        env=os.environ | {"VHASH_CACHE": f"{folder}/cache"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        vh.video.write_synthetic(f"{folder}/videos", each=4)
        for command in COMMANDS:
            (cold, peak), (warm, _) = run(command, folder), run(command, folder)
            yield Row(f"`vhash {command}`", warm, note=f"cold {cold:.1f} s, {peak:.2f} GB")
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = run("demo", folder)
        yield Row("`vhash demo`, cold", seconds, target=180, note=f"{peak:.2f} GB")
