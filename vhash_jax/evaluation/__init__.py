"""Metrics, the protocols that fix how they are taken, and whole experiments."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
