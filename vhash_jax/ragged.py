"""Index arithmetic for ragged arrays: item i owns rows offsets[i] to offsets[i + 1]."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vhash_jax.errors import Error


def offsets_of(counts: ArrayLike) -> np.ndarray:
    counts = np.asarray(counts)
    offsets = np.zeros(counts.size + 1, np.int64)
    counts.cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def owners(offsets: np.ndarray) -> np.ndarray:
    """The item that each row belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def spans(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges starts[i] to starts[i] + counts[i], one after another."""
    offsets = offsets_of(counts)
    return (starts - offsets[:-1]).repeat(counts) + np.arange(offsets[-1])


def take(offsets: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `items`, and the offsets of the result."""
    counts = offsets[items + 1] - offsets[items]
    return spans(offsets[items], counts), offsets_of(counts)


def spread(size: int, count: int) -> np.ndarray:
    """The positions at the centres of `count` equal spans; all of them if there are fewer."""
    return np.unique(np.arange(1, 2 * count, 2) * size // (2 * count))[:size]


def positions(selection: Any, size: int) -> np.ndarray:
    """An integer, slice, mask or list of integers as an array of positions."""
    if isinstance(selection, slice):
        return np.arange(*selection.indices(size))
    chosen = np.atleast_1d(selection)
    if chosen.dtype == bool and len(chosen) == size:
        return np.flatnonzero(chosen)
    if chosen.size and (chosen.dtype.kind not in "iu" or chosen.ndim != 1):
        raise Error(f"Select from {size} videos with integers, a slice or a mask of that length.")
    if chosen.size and (chosen.max() >= size or chosen.min() < -size):
        raise IndexError(f"position out of range for {size} videos")
    return chosen.astype(np.int64) % max(size, 1)


def check_offsets(offsets: np.ndarray, rows: int, what: str) -> None:
    """Refuse offsets that do not split `rows` rows into non-empty items."""
    if offsets.ndim != 1 or len(offsets) == 0 or offsets[0] != 0 or offsets[-1] != rows:
        raise Error(f"The counts of {what} do not add up to the {rows} given.")
    empty = np.flatnonzero(np.diff(offsets) < 1)
    if len(empty):
        raise Error(f"Video {empty[0]} has no {what}.")
