"""Small videos whose frames tell their own number, written with plain PyAV."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BITS = 96, 64, 12
COLOURS = np.array([(200, 40, 40), (40, 190, 40), (40, 40, 200), (210, 200, 40)], np.uint8)


def picture(number, width=WIDTH, height=HEIGHT):
    """Four colours along the top, the number in binary below them, then a moving texture."""
    pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    pixels[:16] = COLOURS.repeat(WIDTH // 4, axis=0)
    pixels[16:32] = (30 + 190 * (number >> np.arange(BITS) & 1)).repeat(WIDTH // BITS)[:, None]
    texture = np.random.default_rng(0).integers(60, 200, (8, WIDTH // 4, 1), np.uint8)
    pixels[32:] = np.roll(texture.repeat(4, axis=0).repeat(4, axis=1), number, axis=1)
    rows, columns = np.arange(height) * HEIGHT // height, np.arange(width) * WIDTH // width
    return np.ascontiguousarray(pixels[rows][:, columns])


def numbers(frames):
    """The number that each frame shows."""
    return [int((_along(f, 3 / 8, BITS).mean(axis=1) > 125) @ 2 ** np.arange(BITS)) for f in frames]


def colour_error(pixels):
    return np.abs(_along(pixels, 1 / 8, 4) - COLOURS).max()


def _along(pixels, depth, cells):
    height, width = pixels.shape[:2]
    columns = ((np.arange(cells) + 0.5) * width / cells).astype(int)
    return pixels[int(depth * height), columns].astype(int)


def encode(
    path,
    frames=range(100),
    codec="libx264",
    options=None,
    *,
    fps=25,
    shift=0,
    draw=picture,
    pix_fmt="yuv420p",
    prepare=None,
    sound=0,
    muxer=None,
):
    """Frame n is shown at (n + shift) / fps. `prepare` sets up the stream; `sound` is seconds."""
    quality = {
        "libx264": {"preset": "veryfast", "g": "20", "x264-params": "scenecut=0:b-adapt=0"},
        "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:keyint=20:pools=1"},
        "libvpx-vp9": {"g": "20", "deadline": "realtime", "cpu-used": "8"},
    }.get(codec, {"g": "12", "qmax": "4"})
    with av.open(path, "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, fps, quality | (options or {}))
        context = stream.codec_context
        context.height, context.width = _size(draw(0))
        context.pix_fmt, context.thread_count = pix_fmt, 1
        if prepare:
            prepare(stream)
        if sound:
            add_silence(container, sound)
        for number in frames:
            frame = draw(number)
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, "rgb24")
            frame.pts, frame.time_base = number + shift, 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def add_silence(container, seconds):
    stream = container.add_stream("aac", 8000, layout="mono")
    silence = np.zeros((1, 8000 * seconds), np.float32)
    frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux([*stream.encode(frame), *stream.encode()])


def remux(source, path, change=lambda number, packet: None, muxer=None):
    with av.open(source) as old, av.open(path, "w", container_options=muxer or {}) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(p for p in old.demux(video=0) if p.size):
            change(number, packet)
            packet.stream = stream
            new.mux(packet)
    return path


def overwrite_packet(path, number, fill=b"\xff"):
    """Destroy one frame's data in place."""
    with av.open(path) as container:
        data = bytes(list(container.demux(video=0))[number])
    path.write_bytes(path.read_bytes().replace(data, fill * len(data)))


def _size(frame):
    return frame.shape[:2] if isinstance(frame, np.ndarray) else (frame.height, frame.width)
