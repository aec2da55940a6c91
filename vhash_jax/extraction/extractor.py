"""Extraction settings, bound to the backbones that they name."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from vhash_jax import storage, video
from vhash_jax.errors import Error, VideoError
from vhash_jax.extraction.view import View
from vhash_jax.features import Recipe

DEFAULT_BACKBONE = "siglip-base"
DEFAULT_FRAMES = 3


class Extractor:
    """Makes features in one way. The arguments are those of `extract`."""

    def __init__(
        self,
        backbone: str | None = None,
        frames: int | str | None = None,
        every: float | None = None,
        weights: storage.PathLike | None = None,
    ) -> None:
        if frames is not None and every is not None:
            raise Error("Give either frames or every, not both.")
        count: Any = DEFAULT_FRAMES if frames is None and every is None else frames
        self.sampling = video.Sampling(None if count == "all" else count, every)
        specs = (backbone or DEFAULT_BACKBONE).lower().split("+")
        self._views = [View(spec.strip(), self.sampling, weights) for spec in specs]

    @classmethod
    def like(
        cls, recipe: Recipe, weights: storage.PathLike | None = None, **changes: Any
    ) -> "Extractor":
        """For the features that a model was trained on. `changes` may name another sampling."""
        backbone = changes.get("backbone") or recipe.backbone
        if backbone is None:
            raise Error(
                "The model was trained on features made elsewhere, so it cannot read videos. "
                "Give it features made in the same way."
            )
        frames, every = changes.get("frames"), changes.get("every")
        if frames is None and every is None:
            every = recipe.every
            frames = recipe.frames or (None if every else "all")
        extractor = cls(backbone, frames, every, weights)
        recipe.check_accepts(extractor.recipe)
        return extractor

    @functools.cached_property
    def recipe(self) -> Recipe:
        return Recipe(
            views=tuple(view.backbone.dim for view in self._views),
            backbone="+".join(view.spec for view in self._views),
            weights="+".join(view.backbone.fingerprint for view in self._views),
            frames=self.sampling.frames,
            every=self.sampling.every,
        )

    def run(self, sources: Sequence[video.Source]) -> Iterator[np.ndarray | VideoError]:
        """Each video's features [frames, dim], or why it cannot be read, in order."""
        with ExitStack() as stack:
            streams = [stack.enter_context(closing(view.run(sources))) for view in self._views]
            for parts in zip(*streams, strict=True):
                errors = [part for part in parts if isinstance(part, VideoError)]
                yield errors[0] if errors else np.concatenate(parts, axis=1)

    def cached(self, content_key: str) -> np.ndarray | None:
        """A video's features, if they are in the cache."""
        entries = [view.cache.get(content_key) for view in self._views]
        parts = [entry.values for entry in entries if entry is not None]
        return np.concatenate(parts, axis=1) if len(parts) == len(entries) else None

    def embed_range(
        self, path: storage.PathLike, start: float | None, end: float | None
    ) -> np.ndarray:
        """The features of a stretch of one video, in seconds."""
        parts = [
            view.embed_frames(view.frames(Path(path), start=start, end=end)) for view in self._views
        ]
        return np.concatenate(parts, axis=1)

    def embed_pictures(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """The features [pictures, dim] of still RGB pictures of any size."""
        frames = [video.Frame(pixels=picture, time=0.0) for picture in pictures]
        return np.concatenate([view.embed_frames(frames) for view in self._views], axis=1)
