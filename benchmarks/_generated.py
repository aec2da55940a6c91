"""Features for benchmarks that have no real videos to work on."""

import numpy as np

import vhash_jax as vh


def clustered(videos: int, classes: int, seed: int = 0, noise: float = 6.0) -> vh.Features:
    """Ten frames of 4,096 columns a video, around class centres that `seed` does not change."""
    centres = np.random.default_rng(0).standard_normal((classes, 4096), np.float32)
    rng, labels = np.random.default_rng([1, seed]), np.arange(videos) % classes
    values = rng.standard_normal((videos, 10, 4096), np.float32)
    values += (centres[labels] + noise * rng.standard_normal((videos, 4096), np.float32))[:, None]
    return vh.Features.from_arrays(values, labels)
