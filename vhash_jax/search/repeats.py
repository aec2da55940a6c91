"""Learned codes repeat a great deal, so each distinct code is searched only once."""

import functools
from dataclasses import dataclass

import numpy as np

from vhash_jax import ragged
from vhash_jax.search.results import Hits, Matches
from vhash_jax.search.words import host_words

_SAMPLE = 2**13
# Below this a scan is too quick to matter; above it, grouping would take too much memory.
_SIZES = range(2**15, 2**25)
_EXPANDED_PER_CALL = 2**22


@dataclass(frozen=True, eq=False)
class Repeats:
    """Distinct code i stands at `positions[offsets[i]:offsets[i + 1]]`, in rising order.

    Distinct codes are ordered by their first position, so the k best of them hold the k best hits.
    """

    distinct: np.ndarray
    positions: np.ndarray
    offsets: np.ndarray

    @classmethod
    def if_worthwhile(cls, packed: np.ndarray) -> "Repeats | None":
        if len(packed) not in _SIZES:
            return None
        sample = packed[:: len(packed) // _SAMPLE]
        if 4 * len(cls.of(sample).distinct) > 3 * len(sample):
            return None
        repeats = cls.of(packed)
        return repeats if 3 * len(repeats.distinct) <= len(packed) else None

    @classmethod
    def of(cls, packed: np.ndarray) -> "Repeats":
        words = host_words(packed)
        order = np.lexsort(words.T)
        ordered = words[order]
        starts = np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
        by_first = np.argsort(order[starts])
        rows, offsets = ragged.take(np.r_[starts, len(order)], by_first)
        return cls(packed[order[starts[by_first]]], order[rows].astype(np.int32), offsets)

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """Which distinct code stands at each position."""
        numbers = np.empty_like(self.positions)
        numbers[self.positions] = ragged.owners(self.offsets)
        return numbers

    def nearest(self, distinct: Hits, k: int) -> Hits:
        """From the k best distinct codes (or all, if fewer) to the k best positions."""
        sizes = self.offsets[distinct.positions + 1] - self.offsets[distinct.positions]
        last = (np.cumsum(sizes, axis=1) >= k).argmax(axis=1, keepdims=True)
        farthest = np.take_along_axis(distinct.distances, last, axis=1)
        closer, tied = distinct.distances < farthest, distinct.distances == farthest
        # Each tied code before this one has an earlier position, and so takes a place.
        room = k - (sizes * closer).sum(axis=1, keepdims=True) - (np.cumsum(tied, axis=1) - 1)
        counts = np.where(closer, sizes, tied * np.minimum(sizes, room).clip(0))

        def best(rows: slice) -> Hits:
            query, rank = np.nonzero(counts[rows])
            found = (column[rows][query, rank] for column in distinct[::-1])
            matches = self.expand(Matches(query, *found), counts[rows][query, rank])
            return matches.best(len(counts[rows]), k)

        step = max(1, _EXPANDED_PER_CALL // int(counts.sum(axis=1).max()))
        parts = [best(slice(start, start + step)) for start in range(0, len(counts), step)]
        return Hits(*map(np.concatenate, zip(*parts, strict=True)))

    def expand(self, matches: Matches, counts: np.ndarray | None = None) -> Matches:
        """From matches with distinct codes to all their positions, or the first `counts`."""
        starts = self.offsets[matches.positions]
        if counts is None:
            counts = self.offsets[matches.positions + 1] - starts
        positions = self.positions.take(ragged.spans(starts, counts)).astype(np.int64)
        return Matches(matches.queries.repeat(counts), positions, matches.distances.repeat(counts))
