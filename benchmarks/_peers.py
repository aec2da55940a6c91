"""videohash and vPDQ behind one face: hash a file, and tell how far apart two hashes are.

For accuracy, both look at more frames than by default: one a second is too few for short clips.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import _copies


class Peer(NamedTuple):
    name: str
    hash: Callable[[Path, int], list[str]]
    frames_a_second: int
    default_bits: int
    distance: Callable[[np.ndarray, np.ndarray], float]

    def remembered(self, path: Path) -> np.ndarray:
        """The hashes of a file as uint64 [hashes, words], computed once."""
        note = _copies.folder() / self.name / f"{path.parent.name}-{path.stem}.txt"
        if not note.exists():
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(" ".join(self.hash(path, self.frames_a_second)))
        return np.array(
            [np.frombuffer(bytes.fromhex(h), np.uint64) for h in note.read_text().split()]
        )


def _videohash(path: Path, rate: int) -> list[str]:
    from videohash2 import VideoHash

    with tempfile.TemporaryDirectory() as folder:
        found = VideoHash(path=str(path), storage_path=f"{folder}/", frame_interval=rate)
    return [f"{int(found.hash_hex, 16):016x}"]


def _vpdq(path: Path, rate: int) -> list[str]:
    import vpdq

    # Its authors advise dropping frames of a quality below 50.
    return [
        f.hex for f in vpdq.computeHash(str(path), seconds_per_hash=1 / rate) if f.quality >= 50
    ]


def _bits_apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.bitwise_count(first[:, None] ^ second).sum(axis=2)


def _frames_apart(first: np.ndarray, second: np.ndarray) -> float:
    """The least frame distance at which 80% of one video's frames match the other's."""
    if len(first) == 0 or len(second) == 0:
        return np.inf
    bits = _bits_apart(first, second)
    return min(np.sort(side)[int(0.8 * (len(side) - 1))] for side in (bits.min(0), bits.min(1)))


PEERS = (
    Peer("videohash", _videohash, 5, 10, lambda first, second: _bits_apart(first, second).item()),
    Peer("vPDQ", _vpdq, 10, 31, _frames_apart),
)
