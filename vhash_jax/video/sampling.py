"""Which moments of a video are looked at."""

import math
import numbers
from dataclasses import dataclass

import numpy as np

from vhash_jax import limits
from vhash_jax.errors import Error, VideoError


@dataclass(frozen=True)
class Sampling:
    """With neither setting, every frame is taken.

    Attributes:
        frames: exactly this many, those on show at the centres of equal spans.
        every: those on show at T/2, 3T/2, ... seconds; the middle one of a shorter video.
    """

    frames: int | None = None
    every: float | None = None

    def __post_init__(self) -> None:
        if self.frames is not None and self.every is not None:
            raise Error("Give a number of frames or the seconds between frames, not both.")
        if self.frames is not None:
            frames = limits.check_count("frames", self.frames, high=limits.MAX_FRAMES_PER_VIDEO)
            object.__setattr__(self, "frames", frames)
        if self.every is not None:
            if not _is_seconds(self.every) or self.every == 0:
                raise Error(f"every must be a positive number of seconds, not {self.every!r}.")
            object.__setattr__(self, "every", float(self.every))

    def moments(self, start: float, end: float) -> np.ndarray | None:
        """The times to sample from `start` to `end`, or None for every frame."""
        span = end - start
        if self.frames is not None:
            return start + (np.arange(self.frames) + 0.5) * span / self.frames
        if self.every is None:
            return None
        # Rounded, so that a moment that falls on the very end is left out whatever its last bit.
        count = round(span / self.every - 0.5, 6)
        check_frame_count(count)
        if count <= 0:
            return np.array([start + span / 2])
        return start + (np.arange(math.ceil(count)) + 0.5) * self.every


def check_frame_count(count: float) -> None:
    if count > limits.MAX_FRAMES_PER_VIDEO:
        raise VideoError(
            f"it would give more than the limit of {limits.MAX_FRAMES_PER_VIDEO:,} frames; "
            "sample it more sparsely"
        )


def check_range(start: float | None, end: float | None) -> None:
    for name, value in (("start", start), ("end", end)):
        if value is not None and not _is_seconds(value):
            raise Error(f"{name} must be a number of seconds, zero or more, not {value!r}.")
    if end is not None and end <= (start or 0):
        raise Error(f"The end ({end:g} s) must come after the start ({start or 0:g} s).")


def clip_range(start: float | None, end: float | None, duration: float) -> tuple[float, float]:
    """The part of the range that the video covers."""
    if start and start >= duration:
        raise VideoError(f"it lasts {duration:g} s, so nothing follows {start:g} s")
    return float(start or 0), float(duration if end is None else min(end, duration))


def slack(step: float) -> float:
    """How early a frame counts as on show, for frames `step` seconds apart.

    Some containers round times to milliseconds, and a moment often falls right on a frame's
    start. Without this, the same stream in another container would give other frames.
    """
    return min(0.0015, step / 4)


def _is_seconds(value: object) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and 0 <= value < math.inf  # type: ignore[operator]
