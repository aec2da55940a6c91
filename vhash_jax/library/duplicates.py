"""Groups of videos that show the same footage, each compared directly with its longest."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from vhash_jax.library import candidates
from vhash_jax.library.alignment import Alignment, Span, align
from vhash_jax.library.fingerprints import Fingerprint
from vhash_jax.library.records import Video
from vhash_jax.library.results import Group
from vhash_jax.library.store import Store
from vhash_jax.progress import progress

# A shorter part of a video is a clip from it, and no duplicate.
MIN_SHARE = 0.35
# Two edits of one original differ more than either differs from it.
_SIBLING_LIMIT = 1.5


def find_groups(store: Store, threshold: float) -> list[Group]:
    with store.catalogue() as catalogue:
        looks, identical = candidates.Looks.of(catalogue.looks.contents()), catalogue.identical()
    links = defaultdict(set)
    pairs = candidates.close_pairs(looks).tolist()
    for first, second in pairs + [pair for ids in identical for pair in pairwise(ids)]:
        links[first].add(second)
        links[second].add(first)
    with store.catalogue() as catalogue:
        videos = catalogue.numbered(links)
        hunt = _Hunt(videos, catalogue.fingerprints(videos), links, catalogue.apart(), threshold)
    return sorted(hunt.groups(), key=lambda group: (-group.spare_bytes, group.paths))


def could_be_duplicates(first: Fingerprint, second: Fingerprint, found: Alignment) -> bool:
    """Whether the stretch that they share is long enough."""
    shares = _length(found.first) / first.seconds, _length(found.second) / second.seconds
    return min(shares) >= MIN_SHARE


def compare(first: Fingerprint, second: Fingerprint) -> tuple[float, Span]:
    """How far two videos are from being duplicates (1 is the limit), and where in the first."""
    if min(first.ticks, second.ticks) > MIN_SHARE / 2 * max(first.ticks, second.ticks):
        found = align(first, second)
        if found and could_be_duplicates(first, second, found):
            return found.distance, found.first
    return float("inf"), (0, 0)


@dataclass
class _Hunt:
    videos: Mapping[int, Video]
    fingerprints: Mapping[int, Fingerprint]
    links: Mapping[int, set[int]]
    apart: set[tuple[str, str]]
    threshold: float

    def groups(self) -> Iterator[Group]:
        free = set(self.videos)
        order = sorted(
            self.videos.values(), key=lambda v: (-self.fingerprints[v.id].ticks, *_merit(v))
        )
        for centre in progress(order, "Checking", unit="video"):
            if centre.id in free:
                free.remove(centre.id)
                copies = self._copies(centre, free)
                free -= copies.keys()
                for members in self._agreeing(copies):
                    if len(ranked := _ranked([centre, *members])) > 1:
                        yield Group(ranked)

    def _copies(self, centre: Video, free: set[int]) -> dict[int, Span]:
        """The centre's duplicates, and where they lie in it. Links only say whom to ask."""
        copies: dict[int, Span] = {}
        verdicts: dict[int, tuple[float, Span]] = {}
        queue = deque([centre.id])
        while queue:
            member = queue.popleft()
            for other in sorted(self.links[member] & free):
                if other in copies:
                    continue
                if other not in verdicts:
                    verdicts[other] = self._compare(centre.id, other)
                distance, span = verdicts[other]
                if distance <= self.threshold or (
                    member != centre.id
                    and distance <= _SIBLING_LIMIT * self.threshold
                    and self._compare(member, other)[0] <= self.threshold / _SIBLING_LIMIT
                ):
                    copies[other] = span
                    queue.append(other)

        # A doubtful copy, such as another take, must not be torn from a closer one of its own.
        for member in sorted(copies, key=lambda id: verdicts[id], reverse=True):
            distance, outside = verdicts[member][0], (self.links[member] & free) - copies.keys()
            if distance > self.threshold / 2 and any(
                self._compare(member, other)[0] < min(distance, self.threshold) for other in outside
            ):
                del copies[member]
        return copies

    def _compare(self, first: int, second: int) -> tuple[float, Span]:
        contents = self.videos[first].content, self.videos[second].content
        if contents in self.apart:
            return float("inf"), (0, 0)
        if contents[0] == contents[1]:
            return 0, (0, self.fingerprints[first].seconds)
        return compare(self.fingerprints[first], self.fingerprints[second])

    def _agreeing(self, copies: Mapping[int, Span]) -> list[list[Video]]:
        """Split so that no two of a group are different parts of the centre, or marked apart."""
        groups: list[list[Video]] = []
        for id in sorted(copies, key=lambda id: -_length(copies[id])):
            video, span = self.videos[id], copies[id]
            for group in groups:
                if all(
                    _mostly_within(span, copies[other.id])
                    and (video.content, other.content) not in self.apart
                    for other in group
                ):
                    group.append(video)
                    break
            else:
                groups.append([video])
        return groups


def _ranked(videos: Sequence[Video]) -> tuple[Video, ...]:
    """Best first, and each file once however many links lead to it."""
    longest = max(video.duration for video in videos)

    def rank(video: Video) -> tuple[object, ...]:
        is_real = os.path.realpath(video.path) == video.path
        shortened = video.duration < longest - min(0.05 * longest, 1)
        return not video.is_unchanged(), not is_real, shortened, *_merit(video)

    distinct: dict[tuple[str, str], Video] = {}
    for video in sorted(videos, key=rank):
        name = video.path if video.origin else os.path.realpath(video.path)
        distinct.setdefault((video.origin, name), video)
    return tuple(distinct.values())


def _merit(video: Video) -> tuple[object, ...]:
    """Lower is better: whole, then more pixels, then more bytes, then the plainer name."""
    # Rounded to quarters of a doubling, as bars are found only to within a row or two.
    pixels = round(4 * math.log2(video.width * video.height + 1))
    return bool(video.damage), -pixels, -video.size, len(video.path), video.path


def _length(span: Span) -> float:
    return span[1] - span[0]


def _mostly_within(short: Span, long: Span) -> bool:
    return min(short[1], long[1]) - max(short[0], long[0]) >= _length(short) / 2
