"""Sampled frames of a video, one at a time or all at once."""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vhash_jax import limits
from vhash_jax.errors import VideoError, VideoWarning
from vhash_jax.storage import PathLike
from vhash_jax.video.images import check_picture_size, resized, shrunk
from vhash_jax.video.sampling import Sampling, check_frame_count, check_range, clip_range, slack
from vhash_jax.video.sources import InMemory, naming

MAX_CLIP_BYTES = 2**32


@dataclass(frozen=True, eq=False)
class Frame:
    """One sampled frame. Frames that repeat share their arrays.

    Attributes:
        pixels: upright uint8 RGB with square pixels, [height, width, 3].
        time: seconds from the video's first frame until this one comes on show.
        following: if asked for, the video's next frame at the same size; the last follows itself.
        damage: on the last frame given, why only part of the video could be read.
        total: about how many frames are given in all.
    """

    pixels: np.ndarray
    time: float
    following: np.ndarray | None = None
    damage: str | None = None
    total: int = 1


@dataclass(frozen=True, eq=False)
class Clip:
    """`pixels` is uint8 RGB [frames, height, width, 3]; `times` are their `Frame.time`s."""

    pixels: np.ndarray
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.times)


@dataclass(frozen=True)
class Info:
    """A video as it is shown: its length in seconds, its upright size, and its mean frame rate."""

    duration: float
    width: int
    height: int
    fps: float
    codec: str
    container: str


def iter_frames(
    source: PathLike | InMemory,
    sampling: Sampling,
    *,
    start: float | None = None,
    end: float | None = None,
    short_side: int | None = None,
    following: bool = False,
) -> Iterator[Frame]:
    """The sampled frames in time order, in the memory of a few. Threads may each run their own.

    Args:
        source: a video file, or frames from elsewhere.
        sampling: which frames to take.
        start: sample from this many seconds in.
        end: sample until this many seconds in.
        short_side: scale larger pictures down to this shorter side.
        following: also give each frame's successor, as optical flow needs.

    Raises:
        VideoError: if no frame can be read. If only some can, this warns with `VideoWarning`.
    """
    check_range(start, end)
    if short_side is not None:
        limits.check_count("short_side", short_side)
    with naming(source):
        if isinstance(source, InMemory):
            yield from _memory_frames(source, sampling, start, end, short_side, following)
        else:
            yield from _file_frames(Path(source), sampling, start, end, short_side, following)


def read_frames(
    path: PathLike | InMemory,
    frames: int | None = None,
    every: float | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
    short_side: int | None = None,
) -> Clip:
    """Read `frames` frames evenly spread in time, one `every` so many seconds, or all of them.

    If the picture changes size on the way, all frames get the size of the first.
    """
    pixels = bytearray()
    times: list[float] = []
    height = width = 0
    sampling = Sampling(frames, every)
    for frame in iter_frames(path, sampling, start=start, end=end, short_side=short_side):
        if not times:
            height, width = frame.pixels.shape[:2]
        times.append(frame.time)
        if max(frame.total, len(times)) * height * width * 3 > MAX_CLIP_BYTES:
            raise VideoError(
                f"These frames of {path} take more than {MAX_CLIP_BYTES >> 30} GiB. Ask for "
                "fewer, set short_side, or take them one at a time from video.iter_frames."
            )
        # A bytearray grows in place, where stacking a list would need the memory twice.
        pixels += np.ascontiguousarray(resized(frame.pixels, width, height)).data
    return Clip(np.frombuffer(pixels, np.uint8).reshape(-1, height, width, 3), np.array(times))


def probe(path: PathLike) -> Info:
    """Measure a video from its packets and its first frame, whatever its header claims."""
    from vhash_jax.video import container, decoding, pictures, timeline

    with naming(path), closing(container.VideoFile(Path(path))) as file:
        line = timeline.survey(file)
        first = next(decoding.Decoder(file, line).in_order([line.start])).frame
        width, height = pictures.Painter(first, file.stream.sample_aspect_ratio, None).size(first)
        duration = (line.end - line.start) * file.tick
        codec = file.codec.codec.canonical_name
        return Info(duration, width, height, line.frames / duration, codec, file.format)


def _file_frames(
    path: Path,
    sampling: Sampling,
    start: float | None,
    end: float | None,
    short_side: int | None,
    following: bool,
) -> Iterator[Frame]:
    from vhash_jax.video import container, decoding, pictures, timeline

    with closing(container.VideoFile(path)) as file:
        line = timeline.survey(file)
        duration = (line.end - line.start) * file.tick
        first, last = clip_range(start, end, duration)
        early = slack(line.clock.step * file.tick)
        wanted: decoding.Wanted
        if (moments := sampling.moments(first, last)) is not None:
            wanted = (line.start + (moments + early) / file.tick).tolist()
            total = len(moments)
        else:
            check_frame_count(total := round(line.frames * (last - first) / duration))
            until = math.inf if last == duration else line.start + (last - early) / file.tick
            wanted = decoding.Span(line.start + (first + early) / file.tick, until)

        decoder = decoding.Decoder(file, line)
        painter = frame = previous = None
        # Closed here, so that no decoding thread outlives the file.
        with closing(decoder.decode(wanted, following)) as decoded:
            for shown in decoded:
                if frame is not None:
                    yield frame
                if shown is previous:
                    continue
                aspect = file.stream.sample_aspect_ratio
                painter = painter or pictures.Painter(shown.frame, aspect, short_side)
                pixels, after = painter.paint(shown.frame), None
                if following:
                    after = painter.paint(shown.following or shown.frame)
                    after = resized(after, *painter.size(shown.frame))
                time = max(0, shown.time - line.start) * file.tick
                frame = Frame(pixels, time, after, total=total)
                previous = shown
    assert frame is not None
    if decoder.damage:
        message = f"Only part of {path} could be read: {decoder.damage}."
        warnings.warn(message, VideoWarning, stacklevel=4)
    yield replace(frame, damage=decoder.damage)


def _memory_frames(
    source: InMemory,
    sampling: Sampling,
    start: float | None,
    end: float | None,
    short_side: int | None,
    following: bool,
) -> Iterator[Frame]:
    frames = source.load()
    if len(frames) == 0:
        raise VideoError("it has no frames")
    first, last = clip_range(start, end, len(frames) / source.fps)
    early = slack(1 / source.fps)
    if (moments := sampling.moments(first, last)) is not None:
        numbers = ((moments + early) * source.fps).astype(int)
    else:
        low = int((first + early) * source.fps)
        numbers = np.arange(low, max(low + 1, math.ceil((last - early) * source.fps)))
        check_frame_count(len(numbers))

    def picture(number: int) -> np.ndarray:
        pixels = np.asarray(frames[min(number, len(frames) - 1)])
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise VideoError(f"its frames are {pixels.dtype} {pixels.shape}, not uint8 RGB")
        height, width = pixels.shape[:2]
        check_picture_size(width, height)
        return resized(pixels, *shrunk(width, height, short_side))

    for number in np.minimum(numbers, len(frames) - 1).tolist():
        after = picture(number + 1) if following else None
        yield Frame(picture(number), number / source.fps, after, total=len(numbers))
