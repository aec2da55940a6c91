"""Short binary codes for videos, and similar-video search by Hamming distance."""

import lazy_loader

# The names in __init__.pyi load on first use, so commands that need no JAX start without it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
