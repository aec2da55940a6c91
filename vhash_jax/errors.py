"""The errors and warnings that a user can act on."""

import importlib
from types import ModuleType


class Error(Exception):
    """Something the user can mend. The message names the cause."""


class VideoError(Error):
    """One video cannot be read. Work on a folder skips it and goes on."""


class VideoWarning(UserWarning):
    """A video was skipped, or only part of it could be read."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"This needs {module}, which comes with vhash_jax's '{extra}' extra: "
            f"run pip install '.[{extra}]' in the checkout ({error})."
        ) from error
