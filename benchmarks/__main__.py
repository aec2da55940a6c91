"""Runs benchmarks, each in a process of its own, and prints one Markdown table."""

import argparse
import importlib
import multiprocessing
import resource
import sys
from pathlib import Path

from benchmarks.timing import Row

HEADER = ("Job", "vhash_jax", "Peer", "Ratio", "Target", "Note")


def available() -> list[str]:
    files = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return [path.stem for path in files if "\ndef measure(" in path.read_text()]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def print_cells(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header() -> None:
    print_cells(*HEADER)
    print_cells(*["---"] * len(HEADER))


def print_row(row: Row) -> None:
    peer = ratio = target = ""
    if row.peer is not None:
        peer, ratio = f"{row.peer_name}: {duration(row.peer)}", f"{row.peer / row.ours:.1f}x"
    if row.target is not None:
        target = duration(row.target) if row.peer is None else f"{row.target:g}x"
        target += "" if row.met else ", **missed**"
    print_cells(row.job, duration(row.ours), peer, ratio, target, row.note)


def run_one(name: str) -> None:
    for row in importlib.import_module(f"benchmarks.{name}").measure():
        print_row(row)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: peak memory {peak:.1f} GB, peers included", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(available())}; default: all")
    names = parser.parse_args().names or available()
    print_header()
    failed = []
    for name in names:
        # A spawned child does not run a package's __main__ again, so it imports this by name.
        target = importlib.import_module("benchmarks.__main__").run_one
        process = multiprocessing.get_context("spawn").Process(target=target, args=(name,))
        process.start()
        process.join()
        failed += [name] if process.exitcode else []
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
