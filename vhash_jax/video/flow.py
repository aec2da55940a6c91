"""Optical flow as a picture that an image network can take."""

import numpy as np

from vhash_jax.errors import Error, import_extra
from vhash_jax.video.images import resized, shrunk

_SHORT_SIDE = 240
_MIN_SIDE = 32
_LEVELS_PER_PIXEL = 16


def flow_picture(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The motion from one uint8 RGB frame to the next, as uint8 RGB of the same size.

    Red is 128 + 16 x and green is 128 + 16 y, for motion to the right and down; blue is 16 times
    the speed. Motion is in pixels at a shorter side of 240, so it does not depend on resolution.
    """
    cv2 = import_extra("cv2", "flow")
    if first.shape != second.shape:
        raise Error(f"Flow needs two frames of one size, not {first.shape} and {second.shape}.")
    height, width = first.shape[:2]
    size = [max(side, _MIN_SIDE) for side in shrunk(width, height, _SHORT_SIDE)]
    before, after = (cv2.cvtColor(resized(f, *size), cv2.COLOR_RGB2GRAY) for f in (first, second))
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(before, after, None)
    scale = _SHORT_SIDE / min(width, height)
    x = flow[..., 0] * (_LEVELS_PER_PIXEL * scale * width / size[0])
    y = flow[..., 1] * (_LEVELS_PER_PIXEL * scale * height / size[1])
    levels = np.stack([128 + x, 128 + y, np.hypot(x, y)], axis=-1)
    return resized(levels.round().clip(0, 255).astype(np.uint8), width, height)
