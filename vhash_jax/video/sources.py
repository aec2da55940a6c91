"""Where a video's frames come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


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
