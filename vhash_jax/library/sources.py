"""What can be indexed: video files, a features file, or a TFDS data set."""

import functools
import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vhash_jax import datasets, video
from vhash_jax.catalog import Catalog
from vhash_jax.errors import Error
from vhash_jax.features import Features
from vhash_jax.labels import Name


@dataclass(frozen=True, eq=False)
class Listing:
    """What one source holds now.

    Attributes:
        place: its absolute path, or "tfds:NAME".
        names: as `Video.path`.
        videos: with an `origin`, what each name stands for.
        skipped: (path, reason) for what may be a video but is left out.
    """

    place: str
    names: list[str]
    videos: Features | list[Any] | None = None
    skipped: list[tuple[str, str]] = field(default_factory=list)

    @property
    def origin(self) -> str:
        return "" if self.videos is None else self.place

    @functools.cached_property
    def contents(self) -> list[str]:
        """With an `origin`: a hash for each name."""
        assert self.videos is not None
        if not isinstance(self.videos, Features):
            return [video.key for video in self.videos]
        frames = map(self.videos.frames, range(len(self.videos)))
        return [hashlib.sha256(values.tobytes()).hexdigest()[:32] for values in frames]

    def labels(self, given: Any) -> dict[str, tuple[Name, ...]]:
        """By name, from a table; for True, from the class folders or the source's own labels."""
        table = None if given is True else given
        if isinstance(self.videos, Features):
            catalog, names = datasets.annotate(self.videos.catalog, table), self.names
        else:
            collection = datasets.load(self.place, table)
            catalog = collection.catalog
            names = self.names if self.origin else list(map(str, collection.videos))
        if catalog.labels is None:
            raise Error(f"No labels were found for {self.place}.")
        return {name: catalog.labels.names_of(i) for i, name in enumerate(names)}


def is_dataset(place: Any) -> bool:
    return isinstance(place, str) and place.startswith(datasets.tfds.PREFIX)


def list_source(data: Any) -> Listing:
    if is_dataset(data):
        collection = datasets.load(data)
        return Listing(data, _distinct_ids(collection.catalog, data), list(collection.videos))
    if not isinstance(data, str | os.PathLike):
        raise Error(f"Index a folder, a video, features or tfds:NAME, not {type(data).__name__}.")
    if data == "" or not os.path.exists(data):  # noqa: PTH110 (Path.exists may raise)
        raise Error(f"There is no file or folder {os.fspath(data)!r}.")
    path = Path(data).resolve()
    if datasets.is_feature_source(data):
        features = datasets.read_features(data)
        return Listing(str(path), _distinct_ids(features.catalog, data), features)
    if not path.is_dir():
        return Listing(str(path), [str(path)])
    found, prefix = video.find_videos(path), folder_prefix(str(path))
    names = [prefix + name.replace("/", os.sep) for name in found.names]
    return Listing(str(path), names, None, [(prefix + name, why) for name, why in found.skipped])


def folder_prefix(folder: str) -> str:
    """What every path under the folder begins with."""
    return folder.rstrip(os.sep) + os.sep


def _distinct_ids(catalog: Catalog, source: object) -> list[str]:
    seen: set[str] = set()
    for name in catalog.ids:
        if name in seen:
            raise Error(f"{source} has two videos called {name!r}; a library needs distinct names.")
        seen.add(name)
    return list(catalog.ids)
