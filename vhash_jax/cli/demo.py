"""`vhash demo`: the real commands, run on synthetic videos."""

import shlex
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import chdir

from vhash_jax import storage
from vhash_jax.cli import main
from vhash_jax.cli.terminal import say

FORMAT = storage.Format("demo", 1)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="keep the videos, model and library here")
    parser.add_argument("--backbone", help="as for `vhash extract`; thumbnail needs no download")


def run(arguments: Namespace) -> None:
    from vhash_jax.video import write_synthetic

    backbone = ["--backbone", arguments.backbone] if arguments.backbone else []
    with (
        tempfile.TemporaryDirectory(prefix="vhash-demo-") as temporary,
        FORMAT.locked_folder(arguments.out or temporary) as folder,
        chdir(folder),
    ):
        say("Drawing synthetic videos: five classes to learn from, and a new query for each.")
        write_synthetic("videos")
        queries = write_synthetic("queries", each=1, seed=1)
        for command in (
            ["extract", "videos", "--out", "features.npz", *backbone],
            ["train", "features.npz", "--out", "model"],
            ["index", "videos", "--library", "library", "--model", "model", "--retrain"],
            ["search", *map(str, queries), "--library", "library", "-k", "3"],
        ):
            say(f"$ vhash {shlex.join(command)}")
            main.run(command)
    if arguments.out:
        say(f"To browse them: vhash serve --library {shlex.quote(str(folder / 'library'))}")
