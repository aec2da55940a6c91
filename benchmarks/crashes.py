"""Breaks off extract, train, index and export in every way, and checks what is left.

    python -m benchmarks.crashes [--kills 50] [--others 10] [--small-disk FOLDER]

After each fault the output must be the old one or the new one, whole, and running the command
again must give exactly what an unbroken run gives. Needs fork, so Linux or macOS.
"""

import argparse
import itertools
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks._children import Child, computed

_FILE_EVENTS = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "sqlite3.connect")
_SMALL_DISK_BYTES = 2**28
# Journals and staged files take room that the result does not.
_SPARE_BYTES = 2**18


@dataclass
class Start:
    """A command, the folder that it starts from, and what an unbroken run does with that.

    Attributes:
        writes: how many times it touches the file system.
    """

    command: list[str]
    read: Callable[[], object]
    template: Path
    old: object = None
    new: object = None
    seconds: float = 0
    writes: int = 0
    size: int = 0
    largest: int = 0


class Campaign:
    """Each trial runs in `folder`, which holds the output and the cache of features."""

    def __init__(self, folder: Path, seed: int, small_disk: bool) -> None:
        self.folder, self.random, self.small_disk = folder, random.Random(seed), small_disk
        self.slowest_stop = 0.0

    def measure(self, start: Start) -> None:
        for _ in range(2):  # The first run compiles.
            self.reset(start)
            start.old = computed(start.read, self.folder)
            began = time.monotonic()
            child = Child(partial(_counting_writes, start.command), self.folder)
            child.expect(0)
            start.seconds, start.writes = time.monotonic() - began, int(child.output.split()[-1])
        start.new = computed(start.read, self.folder)
        _require(start.new not in (None, start.old), "the command changes nothing")
        files = [path.stat() for path in self.folder.rglob("*") if path.is_file()]
        start.largest = max(file.st_size for file in files)
        start.size = sum(512 * file.st_blocks for file in files)

    def reset(self, start: Start) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(start.template, self.folder)

    def trial(self, start: Start, fault: Callable[[Start], bool]) -> None:
        """A fault returns False if the command got to its end first, and is then tried again."""
        for _ in range(50):
            self.reset(start)
            if fault(start):
                Child(partial(_recover, start), self.folder).expect(0)
                return
        raise AssertionError("the fault never struck")

    def kill(self, start: Start) -> bool:
        child = self._run(start)
        time.sleep(self.random.uniform(0, start.seconds))
        child.signal(signal.SIGKILL)
        return child.expect(0, -signal.SIGKILL) != 0

    def kill_at_a_write(self, start: Start) -> bool:
        """Renames and commits take too little time for a random moment to find them."""
        last = self.random.randrange(start.writes)
        child = Child(partial(_counting_writes, start.command, last), self.folder)
        return child.expect(0, -signal.SIGKILL) != 0

    def interrupt(self, start: Start) -> bool:
        child = self._run(start)
        time.sleep(self.random.uniform(0.1, 1) * start.seconds)
        began = time.monotonic()
        child.signal(signal.SIGINT)
        if child.expect(0, 128 + signal.SIGINT, -signal.SIGINT) == 0:
            return False
        self.slowest_stop = max(self.slowest_stop, time.monotonic() - began)
        return True

    def fill_the_disk(self, start: Start) -> bool:
        ballast = self.folder / "ballast"
        if self.small_disk:
            room = self.random.randrange(start.size + _SPARE_BYTES)
            ballast.write_bytes(bytes(shutil.disk_usage(self.folder).free - room))
            child = self._run(start)
        else:
            limit = round(start.largest ** self.random.uniform(0.4, 1))
            child = Child(partial(_with_file_limit, start.command, limit), self.folder)
        status = child.expect(0, 1)
        ballast.unlink(missing_ok=True)
        _require(status == 0 or "error: Cannot write" in child.output, child.output)
        return status != 0

    def race(self, start: Start) -> bool:
        first = self._run(start)
        time.sleep(self.random.uniform(0, 1) ** 2 * start.seconds)
        self._run(start).expect(0)
        first.expect(0)
        _require(computed(start.read, self.folder) == start.new, "two writers gave a new result")
        return True

    def _run(self, start: Start) -> Child:
        return Child(partial(_vhash, start.command), self.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commands", nargs="*", default=["extract", "train", "index", "export"])
    parser.add_argument("--kills", type=int, default=50, help="at random moments, a command")
    parser.add_argument("--others", type=int, default=10, help="of each other fault, a command")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--small-disk",
        metavar="FOLDER",
        help="on a file system of at most 256 MiB, to be filled (default: limit the files' size)",
    )
    arguments = parser.parse_args()
    if arguments.small_disk and shutil.disk_usage(arguments.small_disk).total > _SMALL_DISK_BYTES:
        parser.error("--small-disk must be on a file system of at most 256 MiB")
    with (
        tempfile.TemporaryDirectory() as inputs,
        tempfile.TemporaryDirectory(dir=arguments.small_disk) as trials,
    ):
        campaign = Campaign(Path(trials, "trial"), arguments.seed, bool(arguments.small_disk))
        sys.exit(_run(campaign, Path(inputs), arguments) > 0)


def _run(campaign: Campaign, inputs: Path, arguments: argparse.Namespace) -> int:
    """Print a line for each command and fault, and return how many trials failed."""
    # JAX reads these on import. The cache of features is relative, so each trial has its own.
    os.environ |= {
        "JAX_COMPILATION_CACHE_DIR": str(inputs / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "TQDM_DISABLE": "1",
        "VHASH_CACHE": "cache",
    }
    from benchmarks import _crash_jobs

    faults = {
        "SIGKILL at a random moment": (campaign.kill, arguments.kills),
        "SIGKILL at a random write": (campaign.kill_at_a_write, arguments.others),
        "Ctrl-C": (campaign.interrupt, arguments.others),
        "full disk": (campaign.fill_the_disk, arguments.others),
        "two writers": (campaign.race, arguments.others),
    }
    jobs, failures = _crash_jobs.prepare(inputs), 0
    for name in arguments.commands:
        earlier, command, read = jobs[name]
        starts = [Start(command, read, inputs / f"{name}-{kind}") for kind in ("again", "first")]
        for start in starts:
            start.template.mkdir()
        Child(partial(_vhash, earlier), starts[0].template).expect(0)
        for start in starts:
            campaign.measure(start)
        turns = itertools.cycle(starts)
        for title, (fault, count) in faults.items():
            passed = 0
            for start in itertools.islice(turns, count):
                try:
                    campaign.trial(start, fault)
                    passed += 1
                except AssertionError as error:
                    print(f"FAILED {start.template.name}, {title}: {error}", file=sys.stderr)
            print(f"{name:8} {title:27} {passed} of {count} passed", flush=True)
            failures += count - passed
    print(f"The slowest stop after Ctrl-C took {campaign.slowest_stop:.2f} s.")
    return failures


def _vhash(command: list[str]) -> None:
    from vhash_jax.cli.main import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs inherit "ignore".
    try:
        main(command)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command is over.


def _counting_writes(command: list[str], last: int | None = None) -> None:
    """Die just before write number `last`, or else print how many there were."""
    writes = itertools.count()

    def watch(event: str, details: tuple) -> None:
        is_write = event in _FILE_EVENTS or (event == "open" and details[2] & os.O_CREAT)
        if is_write and next(writes) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    try:
        _vhash(command)
    finally:
        print(next(writes))


def _with_file_limit(command: list[str], limit: int) -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    _vhash(command)


def _recover(start: Start) -> None:
    from benchmarks._crash_jobs import is_between
    from vhash_jax.cli.main import run

    left = start.read()
    _require(is_between(start.old, left, start.new), "what is left is neither old nor new")
    run(start.command)
    _require(start.read() == start.new, "the rerun differs from an unbroken run")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


if __name__ == "__main__":
    main()
