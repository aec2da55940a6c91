"""Where a video's frames come from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vhash_jax.errors import VideoError


@dataclass(frozen=True)
class InMemory:
    """A video that is not a file, such as a TFDS example.

    Attributes:
        key: identifies the content, so that its features can be cached.
        load: gives the frames, each uint8 RGB. Only those that are sampled are indexed.
        fps: frames a second.
    """

    key: str
    load: Callable[[], Sequence[np.ndarray] | np.ndarray] = field(compare=False, repr=False)
    fps: float = 25.0

    def __str__(self) -> str:
        return self.key


Source = Path | InMemory


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn the bare reason that a source cannot be read into a sentence that names it."""
    try:
        yield
    except (OSError, VideoError) as error:
        reason = getattr(error, "strerror", None) or error
        raise VideoError(f"Cannot read {source}: {reason}.") from error
