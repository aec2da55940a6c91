"""Drawn footage with as much texture and chance movement as a filmed scene."""

import numpy as np
from PIL import Image

import vhash_jax as vh
from vhash_jax.library.fingerprints import Fingerprint, describe_pictures

FPS = 10
HEIGHT, WIDTH = 72, 96
QUICK = {"backbone": "thumbnail", "frames": 2}


def scene(seed, seconds=3, take=0):
    """uint8 RGB frames. Takes of one scene share their backdrop and actors, but not the action."""
    rng, frames = np.random.default_rng(seed), round(seconds * FPS)
    picture = np.repeat(_texture(rng, 9, WIDTH, HEIGHT)[None], frames, axis=0)
    for actor in range(3):
        skin, home = _texture(rng, 3, 20, 20), rng.uniform((12, 12), (40, 64))
        rates, phases = np.random.default_rng([seed, take, actor]).uniform(0.3, 3, (2, 2, 4))
        times = np.arange(frames)[:, None, None] / FPS
        places = home + 3 * np.sin(rates * times + 5 * phases).sum(axis=2)
        for frame, (top, left) in zip(picture, places.astype(int), strict=True):
            frame[top : top + 20, left : left + 20] = skin
    return picture


def film(seed, shots, seconds=5):
    return np.concatenate([scene(1000 * seed + shot, seconds) for shot in range(shots)])


def write(path, frames):
    vh.video.write_video(path, frames, FPS)
    return path


def fingerprint(frames, detail=None):
    return Fingerprint.of(describe_pictures(frames), detail)


def _texture(rng, cells, width, height):
    coarse = Image.fromarray(rng.integers(30, 226, (cells, cells, 3), np.uint8))
    return np.array(coarse.resize((width, height), Image.Resampling.BICUBIC))
