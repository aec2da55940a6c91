"""One web page to browse, search and review a library. It needs the `web` extra."""

from vhash_jax.web.server import Server as Server
