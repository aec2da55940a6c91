"""`vhash serve`: browse and search a library in a web page."""

import logging
from argparse import ArgumentParser, Namespace

from vhash_jax.cli import formats
from vhash_jax.cli.terminal import say
from vhash_jax.library import Library
from vhash_jax.web import Server


def add_arguments(parser: ArgumentParser) -> None:
    formats.add_library(parser)
    parser.add_argument(
        "--port", type=int, default=8421, help="on 127.0.0.1; 0 takes a free one (default: 8421)"
    )
    parser.add_argument("--weights", help="a folder with the backbone's model.safetensors")


def run(arguments: Namespace) -> None:
    server = Server(Library(arguments.library, weights=arguments.weights), arguments.port)
    # A page of thumbnails always queues requests, and waitress would warn of each.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    print(server.url, flush=True)
    say("Open that address in a browser. Ctrl-C stops the server.")
    server.run()
