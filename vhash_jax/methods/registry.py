"""Methods by name."""

import dataclasses
import difflib
from typing import Any, TypeVar

from vhash_jax.errors import Error
from vhash_jax.methods.method import Method

M = TypeVar("M", bound=type[Method])

_METHODS: dict[str, type[Method]] = {}


def register(method: M) -> M:
    """Class decorator: make a method available to `get`, saved models and the command line."""
    _METHODS[method.name] = method
    return method


def names() -> list[str]:
    return sorted(_METHODS)


def get(name: str, **settings: Any) -> Any:
    """The method called `name`, with `settings` in place of its defaults."""
    if name not in _METHODS:
        raise Error(f"There is no method {name!r}{_hint(name, names())}")
    method = _METHODS[name]
    known = [field.name for field in dataclasses.fields(method)]
    for setting in settings:
        if setting not in known:
            raise Error(f"{name} has no setting {setting!r}{_hint(setting, known)}")
    return method(**settings)


def _hint(given: str, known: list[str]) -> str:
    close = difflib.get_close_matches(str(given).lower(), known, n=1)
    guess = f"; did you mean {close[0]!r}?" if close else "."
    return f"{guess} Choose from: {', '.join(known)}."
