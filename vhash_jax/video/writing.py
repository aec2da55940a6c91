"""Writing frames as an H.264 video, for demos and tests."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from vhash_jax import storage
from vhash_jax.errors import Error

_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi", ".ts": "mpegts"}


def write_video(path: storage.PathLike, frames: Iterable[np.ndarray], fps: float = 25) -> None:
    """Write uint8 RGB frames of one size. The ending of `path` picks the container."""
    import av

    container_format = _FORMATS.get(Path(path).suffix.lower())
    if container_format is None:
        raise Error(f"Cannot write {path}: its name must end in one of {', '.join(_FORMATS)}.")
    if not 0.001 <= fps <= 1000:
        raise Error(f"fps must be from 0.001 to 1000, not {fps!r}.")
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        raise Error(f"Cannot write {path}: there are no frames.")
    with storage.atomic_write(path) as file, av.open(file, "w", container_format) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        codec = stream.codec_context
        for number, pixels in enumerate(chain([first], frames)):
            if pixels.dtype != np.uint8 or pixels.shape != (*first.shape[:2], 3):
                raise Error(f"Frames must be uint8 RGB of one size; frame {number} is not.")
            if number == 0:
                codec.height, codec.width = pixels.shape[:2]
                # Subsampled colour, which browsers need, takes even sides.
                codec.pix_fmt = "yuv444p" if (codec.width | codec.height) & 1 else "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
