"""Sizes past which input is refused at once. docs/reliability.md lists them."""

import numbers

from vhash_jax.errors import Error

MAX_BITS = 2048
MAX_FEATURE_WIDTH = 262_144
MAX_FRAMES_PER_VIDEO = 1_000_000
MAX_PICTURE_PIXELS = 8192 * 8192
MAX_INDEX_SIZE = 2**31 - 2**24
# Past this size, a file may declare only so many times the bytes that it has.
FREELY_DECLARED_BYTES = 2**28
MAX_EXPANSION = 200


def check_count(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    """Return `value` as an int, or refuse it unless it is a whole number in range."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= low and (high is None or count <= high):
            return count
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise Error(f"{name} must be a whole number {span}, not {value!r}.")


def check_declared(name: object, declared: int, stored: int) -> None:
    """Refuse arrays of `declared` bytes that cannot have come from `stored` bytes on disk."""
    if declared > max(FREELY_DECLARED_BYTES, MAX_EXPANSION * stored):
        raise Error(
            f"{name} has {stored:,} bytes but declares {declared:,}; the limit is "
            f"{MAX_EXPANSION} times its size. It is damaged, or must be saved uncompressed."
        )
