"""Small inputs and plain references that many tests share."""

import os
import subprocess
import sys

import numpy as np

import vhash_jax as vh


def clustered(classes=4, videos=8, frames=6, dim=32, noise=0.5, seed=0):
    """Labelled features around class centres; each `seed` draws new videos of the same classes."""
    centres = np.random.default_rng(1234).normal(size=(classes, dim))
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), videos)
    per_video = centres[labels] + noise * rng.normal(size=(len(labels), dim))
    values = per_video[:, None] + noise * rng.normal(size=(len(labels), frames, dim))
    return vh.Features.from_arrays(values, labels=labels)


def plain_distances(queries, codes):
    """Mean Hamming distance over all pairs of two videos' codes, by counting bits."""
    pairs = (queries.unpacked()[:, None] != codes.unpacked()[None]).sum(axis=2)
    rows = np.repeat(np.eye(len(queries), dtype=int), queries.counts, axis=1)
    columns = np.repeat(np.eye(len(codes), dtype=int), codes.counts, axis=1)
    return rows @ pairs @ columns.T / np.outer(queries.counts, codes.counts)


def vhash(*arguments, expect=0, env=None):
    """Run the command line in a process of its own."""
    result = subprocess.run(
        [sys.executable, "-m", "vhash_jax", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == expect, result.stderr
    return result
