"""Sizes past which input is refused at once. docs/reliability.md lists them."""

import numbers

from vhash_jax.errors import Error

MAX_BITS = 2048
MAX_FEATURE_WIDTH = 262_144
MAX_FRAMES_PER_VIDEO = 1_000_000
MAX_PICTURE_PIXELS = 8192 * 8192
MAX_INDEX_SIZE = 2**31 - 2**24


def check_count(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    """Return `value` as an int, or refuse it unless it is a whole number in range."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= low and (high is None or count <= high):
            return count
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise Error(f"{name} must be a whole number {span}, not {value!r}.")
