"""What searches and the hunt for duplicates give back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from vhash_jax.library.records import Video

Thumbnails = Callable[[int], bytes | None]


class Hit(NamedTuple):
    """One video that a search found.

    Attributes:
        rank: from 1.
        distance: between the codes of the two whole videos, in bits.
        start: if it holds the query's very footage, where that begins in it, in seconds.
        end: where that ends.
    """

    rank: int
    video: Video
    distance: float
    start: float | None = None
    end: float | None = None

    @property
    def path(self) -> str:
        return self.video.path


class Results(list[Hit]):
    """The hits of one query, best first. A notebook shows their thumbnails."""

    FIELDS = ("query", "rank", "path", "distance", "start", "end")

    def __init__(self, query: str, hits: Iterable[Hit], thumbnails: Thumbnails) -> None:
        super().__init__(hits)
        self.query, self.thumbnails = query, thumbnails

    def records(self) -> list[dict[str, Any]]:
        """A flat dictionary a hit."""
        fields = self.FIELDS[1:]
        return [{"query": self.query} | {f: getattr(hit, f) for f in fields} for hit in self]

    def _repr_html_(self) -> str:
        from vhash_jax.library import pages

        return pages.fragment([pages.of_results(self)])


@dataclass(frozen=True)
class Group:
    """Videos that all show the same footage. The first is the one worth keeping."""

    videos: tuple[Video, ...]

    @property
    def keeper(self) -> Video:
        return self.videos[0]

    @property
    def paths(self) -> list[str]:
        return [video.path for video in self.videos]

    @property
    def spare_bytes(self) -> int:
        """What the files other than the keeper take."""
        return sum(video.size for video in self.videos[1:])


class Groups(list[Group]):
    """Groups of duplicates, those that waste the most space first. A notebook shows thumbnails."""

    def __init__(self, groups: Iterable[Group], thumbnails: Thumbnails) -> None:
        super().__init__(groups)
        self.thumbnails = thumbnails

    def _repr_html_(self) -> str:
        from vhash_jax.library import pages

        return pages.fragment(pages.of_groups(self))
