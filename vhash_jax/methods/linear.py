"""Linear algebra that many methods share."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vhash_jax.features import Features
from vhash_jax.methods.run import Params


def mean_frame(train: Features) -> np.ndarray:
    total = sum(block.sum(axis=0, dtype=np.float64) for block in train.blocks())
    return np.asarray(total / len(train.values), np.float32)


def unit_rows(x: Any) -> Any:
    """Rows scaled to length one; zero rows stay zero. For NumPy and JAX arrays alike."""
    xp = jnp if isinstance(x, jax.Array) else np
    return x / xp.sqrt(xp.maximum((x * x).sum(axis=-1, keepdims=True), 1e-30))


def standardise(params: Params, x: Any) -> Any:
    """Frames centred on `params["mean"]` and scaled to length one."""
    return unit_rows(x - params["mean"])


def sample_rows(count: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    """All of `count` positions, or `limit` random ones, in order."""
    return np.arange(count) if count <= limit else np.sort(rng.choice(count, limit, replace=False))


def principal_axes(
    x: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The leading axes [dim, k] of centred rows, and their variances.

    k is `count`, or the rank of `x` where that is lower, but at least 1.
    """
    width = count + max(32, count // 2)
    rows, dim = x.shape
    if min(rows, dim) > 4 * width:
        # Subspace iteration (Halko et al. 2011) finds a few axes without the dim x dim covariance.
        basis = rng.standard_normal((dim, width), np.float32)
        for _ in range(5):
            basis = np.linalg.qr(x.T @ (x @ basis))[0]
    elif rows < dim:
        basis = np.linalg.qr(x.T)[0]
    else:
        basis = np.eye(dim, dtype=np.float32)
    inside = (x @ basis).astype(np.float64)
    variances, vectors = np.linalg.eigh(inside.T @ inside / rows)
    rank = int((variances > variances[-1] * 1e-9).sum())
    keep = slice(-1, -1 - max(1, min(count, rank)), -1)
    return (basis @ vectors[:, keep]).astype(np.float32), np.maximum(variances[keep], 0)


def random_rotation(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """A random matrix whose shorter side is orthonormal."""
    left, _, right = np.linalg.svd(rng.standard_normal((rows, columns)), full_matrices=False)
    return np.asarray(left @ right, np.float32)


def quantising_rotation(
    v: np.ndarray, bits: int, rng: np.random.Generator, rounds: int = 50
) -> np.ndarray:
    """ITQ's orthogonal R [k, bits], which brings the rows of vR close to corners of the cube."""
    rotation = random_rotation(v.shape[1], bits, rng)
    for _ in range(rounds):
        corners = np.copysign(np.float32(1), v @ rotation)
        left, _, right = np.linalg.svd(v.T @ corners, full_matrices=False)
        rotation = left @ right
    return rotation
