"""A short H.264 excerpt of a video in a format that browsers cannot play."""

import tempfile
from pathlib import Path

from vhash_jax import video
from vhash_jax.video.images import resized

SECONDS = 20
_FPS = 25


def excerpt(path: Path, start: float) -> bytes:
    """An MP4 of what follows `start`, without sound."""
    sampling = video.Sampling(every=1 / _FPS)
    (first,) = video.iter_frames(path, video.Sampling(1), start=start, short_side=360)
    height, width = (max(2, side // 2 * 2) for side in first.pixels.shape[:2])
    frames = video.iter_frames(path, sampling, start=start, end=start + SECONDS, short_side=360)
    with tempfile.TemporaryDirectory(prefix="vhash-") as folder:
        target = Path(folder, "preview.mp4")
        video.write_video(target, (resized(frame.pixels, width, height) for frame in frames), _FPS)
        return target.read_bytes()
