"""Still pictures: reading, resizing and the limit on their size."""

from pathlib import Path
from typing import IO

import numpy as np

from vhash_jax import limits
from vhash_jax.errors import VideoError
from vhash_jax.storage import PathLike
from vhash_jax.video.sources import naming

IMAGE_ENDINGS = frozenset({".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
# Pillow knows more, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")


def read_image(path: PathLike) -> np.ndarray:
    """A picture file as upright uint8 RGB."""
    with naming(path):
        return decode_image(Path(path))


def decode_image(file: Path | IO[bytes]) -> np.ndarray:
    from PIL import Image, ImageOps

    Image.init()
    try:
        with Image.open(file, formats=[f for f in _FORMATS if f in Image.OPEN]) as image:
            check_picture_size(*image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow would clip these levels, not scale them.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
    except Image.UnidentifiedImageError as error:
        raise VideoError("it is not a picture") from error
    except (SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise VideoError(str(error).rstrip(".")) from error


def check_picture_size(width: int, height: int) -> None:
    if width * height > limits.MAX_PICTURE_PIXELS:
        raise VideoError(
            f"{width}x{height} is above the limit of {limits.MAX_PICTURE_PIXELS:,} pixels"
        )


def shrunk(width: int, height: int, short_side: int | None) -> tuple[int, int]:
    """The size with its shorter side at most `short_side`."""
    scale = min(1, short_side / min(width, height)) if short_side else 1
    return round(width * scale), round(height * scale)


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        return pixels
    from PIL import Image

    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
