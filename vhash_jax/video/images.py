"""Still pictures: reading, resizing and the limit on their size."""

from pathlib import Path

import numpy as np

from vhash_jax import limits
from vhash_jax.errors import VideoError
from vhash_jax.storage import PathLike

IMAGE_ENDINGS = frozenset({".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
# Pillow knows more, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")


def read_image(path: PathLike) -> np.ndarray:
    """A picture file as upright uint8 RGB."""
    from PIL import Image, ImageOps

    Image.init()
    try:
        with Image.open(Path(path), formats=[f for f in _FORMATS if f in Image.OPEN]) as image:
            check_picture_size(*image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow would clip these levels, not scale them.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
    except Image.UnidentifiedImageError as error:
        raise VideoError(f"Cannot read {path}: it is not a picture.") from error
    except (OSError, SyntaxError, ValueError, VideoError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise VideoError(f"Cannot read {path}: {reason}.") from error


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
