"""Times, sizes and names as people read them."""

import os
import re

from tqdm import tqdm

from vhash_jax.library.records import Video


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def span(start: float | None, end: float | None) -> str:
    return "" if start is None or end is None else f"{clock(start)}-{clock(end)}"


def size(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))


def facts(video: Video) -> str:
    """Its length, picture size and file size, as far as they are known."""
    parts = [
        video.duration and clock(video.duration),
        video.width and f"{video.width}x{video.height}",
        video.size and size(video.size),
        video.damage and "damaged",
    ]
    return ", ".join(str(part) for part in parts if part)


def readable(name: str) -> str:
    """With control characters, and the bytes of a file name that are not UTF-8, as escapes."""
    text = os.fsencode(name).decode(errors="backslashreplace")
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
