"""Ten frames from a ten-minute 1080p H.264 file, against OpenCV's seeking and the ffmpeg program.

All three give full-size RGB, and the run stops unless they give the same frames.
"""

import io
import os
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

import vhash_jax as vh
from benchmarks.timing import Row, best_time
from vhash_jax import storage

WIDTH, HEIGHT, FPS, SECONDS, SAMPLES = 1920, 1080, 30, 600, 10
TIMES = (np.arange(SAMPLES) + 0.5) * SECONDS / SAMPLES
# x264's default, and about what phones and streaming use. Neither divides the samples' spacing.
KEYFRAME_INTERVALS = (250, 64)


def measure() -> Iterator[Row]:
    peers: dict[str, Callable[[Path], list[np.ndarray]]] = {
        "OpenCV seeking": with_opencv,
        "ffmpeg, a process a frame on every core": with_ffmpeg,
    }
    for interval in KEYFRAME_INTERVALS:
        path = long_video(interval)
        ours = best_time(partial(vh.read_frames, path, SAMPLES), repeats=2)
        expected = vh.read_frames(path, SAMPLES).pixels
        seconds = {
            name: best_time(partial(checked, peer, path, expected), repeats=2)
            for name, peer in peers.items()
        }
        fastest, other = sorted(seconds, key=seconds.__getitem__)
        yield Row(
            f"{SAMPLES} frames of 10 minutes of 1080p, a keyframe every {interval}",
            ours,
            seconds[fastest],
            fastest,
            target=1.5,
            note=f"{other}: {seconds[other]:.2f} s",
        )


def checked(peer: Callable[[Path], list[np.ndarray]], path: Path, expected: np.ndarray) -> None:
    """Colour conversions differ by a level or two; a neighbouring frame differs by far more."""
    for theirs, ours in zip(peer(path), expected, strict=True):
        if np.abs(theirs[::40, ::40].astype(int) - ours[::40, ::40]).mean() > 2:
            raise RuntimeError(f"{peer.__name__} gave other frames")


def with_opencv(path: Path) -> list[np.ndarray]:
    capture = cv2.VideoCapture(str(path))
    frames = []
    for time in TIMES:
        capture.set(cv2.CAP_PROP_POS_FRAMES, round(time * FPS))
        frames.append(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB))
    capture.release()
    return frames


def with_ffmpeg(path: Path) -> list[np.ndarray]:
    def frame(time: float) -> np.ndarray:
        command = ["ffmpeg", "-v", "error", "-nostdin", "-threads", "1", "-ss", str(time)]
        command += ["-i", str(path), "-frames:v", "1", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
        pixels = subprocess.run(command, capture_output=True, check=True).stdout
        return np.frombuffer(pixels, np.uint8).reshape(HEIGHT, WIDTH, 3)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(frame, TIMES))


def long_video(interval: int) -> Path:
    """One encoded group of pictures, repeated without encoding it again."""
    path = storage.cache_root() / "benchmarks" / f"ten-minutes-{interval}.mp4"
    if path.exists():
        return path
    piece = encoded_pan(interval)
    with storage.atomic_write(path) as file, av.open(file, "w", "mp4") as output:
        stream = None
        for first in range(0, SECONDS * FPS, interval):
            remaining = SECONDS * FPS - first
            part = piece if remaining >= interval else encoded_pan(remaining)
            with av.open(io.BytesIO(part)) as source:
                original = source.streams.video[0]
                stream = stream or output.add_stream_from_template(original)
                shift = round(first / FPS / original.time_base)
                for packet in source.demux(original):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        output.mux(packet)
    return path


def encoded_pan(frames: int) -> bytes:
    """A slow zoom across texture at several scales, at 5 Mbit/s with x264's usual B-frames."""
    rng = np.random.default_rng(0)
    size = (WIDTH + 3 * frames, HEIGHT + 2 * frames)
    layers = [rng.random((size[1] // cell, size[0] // cell, 3), np.float32) for cell in (6, 24, 96)]
    scene = (85 * sum(cv2.resize(layer, size) for layer in layers)).astype(np.uint8)
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as output:
        options = {"preset": "veryfast", "b": "5M", "x264-params": "stitchable=1:scenecut=0"}
        stream = output.add_stream("libx264", FPS, options, width=WIDTH, height=HEIGHT)
        for number in range(frames):
            view = scene[number : HEIGHT + 2 * number, 2 * number : WIDTH + 3 * number]
            picture = av.VideoFrame.from_ndarray(cv2.resize(view, (WIDTH, HEIGHT)), "rgb24")
            output.mux(stream.encode(picture))
        output.mux(stream.encode())
    return file.getvalue()
