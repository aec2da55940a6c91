"""Radius search by multi-index hashing (Norouzi et al. 2012).

Cut into r + 1 parts, two codes at most r bits apart agree on a whole part. One table a part
lists the codes by that part, so a query meets only the few that share one with it.
"""

import numpy as np

from vhash_jax import devices, ragged
from vhash_jax.search.results import Matches
from vhash_jax.search.words import host_words, row_distances

# Checking one candidate costs about as much as scanning this many codes.
CANDIDATE_COST = 300
_CANDIDATES_PER_CALL = 2**16
_QUERIES_PER_CALL = 2**13


def expected_share(bits: int, radius: int, codes: int) -> float:
    """The share of evenly spread codes that a query would meet."""
    return (radius + 1) / 2 ** _key_bits(bits, radius, codes)


def _key_bits(bits: int, radius: int, codes: int) -> int:
    # A shorter key than the part only adds candidates, and keeps the table short.
    return min(bits // (radius + 1), codes.bit_length(), 24)


class PartTables:
    """Exact for any radius up to `radius`."""

    def __init__(self, packed: np.ndarray, bits: int, radius: int) -> None:
        self.radius = radius
        self._words = host_words(packed)
        self._width = _key_bits(bits, radius, len(packed))
        self._first_bits = [part * bits // (radius + 1) for part in range(radius + 1)]

        def table(first_bit: int) -> tuple[np.ndarray, np.ndarray]:
            keys = self._keys(self._words, first_bit).astype(np.int64)
            offsets = ragged.offsets_of(np.bincount(keys, minlength=2**self._width))
            order = np.sort(keys << 32 | np.arange(len(keys)))
            return offsets.astype(np.int32), order.astype(np.int32)

        self._tables = devices.in_parallel(table, self._first_bits)

    def within(self, queries: np.ndarray, radius: int) -> tuple[Matches, np.ndarray]:
        """The matches, and the queries left out because a scan is cheaper for them."""
        words = host_words(queries)
        starts = range(0, len(words), _QUERIES_PER_CALL)
        parts = devices.in_parallel(lambda start: self._look_up(words, start, radius), starts)
        crowded = np.concatenate([crowded for _, crowded in parts])
        return Matches.join(match for matches, _ in parts for match in matches), crowded

    def _look_up(
        self, words: np.ndarray, start: int, radius: int
    ) -> tuple[list[Matches], np.ndarray]:
        words = words[start : start + _QUERIES_PER_CALL]
        firsts, counts = [], []
        for first_bit, (offsets, _) in zip(self._first_bits, self._tables, strict=True):
            keys = self._keys(words, first_bit)
            firsts.append(offsets.take(keys))
            counts.append(offsets[1:].take(keys) - firsts[-1])
        work = np.sum(counts, axis=0)
        crowded = work * CANDIDATE_COST > max(len(self._words), 8 * CANDIDATE_COST * len(counts))
        work[crowded] = 0
        group = np.cumsum(work) // _CANDIDATES_PER_CALL
        found = []
        for some in np.split(np.arange(len(words)), np.flatnonzero(np.diff(group)) + 1):
            some = some[~crowded[some]]
            for part, (_, order) in enumerate(self._tables):
                count = counts[part][some]
                query = np.repeat(some, count)
                positions = order.take(ragged.spans(firsts[part][some], count))
                ours, theirs = words.take(query, axis=0), self._words.take(positions, axis=0)
                distances = row_distances(ours, theirs)
                near = np.flatnonzero(distances <= radius)
                # A pair that agrees on several parts counts under the first.
                for earlier in self._first_bits[:part]:
                    near = near[self._keys(ours[near] ^ theirs[near], earlier) != 0]
                found.append(Matches(query[near] + start, positions[near], distances[near]))
        return found, np.flatnonzero(crowded) + start

    def _keys(self, words: np.ndarray, first_bit: int) -> np.ndarray:
        size = 8 * words.itemsize
        word, shift = divmod(first_bit, size)
        keys = words[:, word] >> shift
        if shift + self._width > size:
            keys |= words[:, word + 1] << (size - shift)
        return (keys & 2**self._width - 1).astype(np.intp)
