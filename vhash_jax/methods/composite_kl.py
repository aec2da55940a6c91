"""The composite KL divergence of SMVH (Hao et al. 2017), between neighbour distributions.

P says which frames are neighbours by their features, video and class; Q, by their relaxed codes.
Everything works on some rows against all columns, so no n x n matrix need exist at once.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

# The authors' floor on P and Q. It sets how hard KL(Q||P) pushes strangers apart.
FLOOR = 2.2e-16
_BISECTIONS = 24
_LOG_BETA_RANGE = (-12.0, 24.0)


class Frames(NamedTuple):
    """Features [n, dim], each frame's video [n], and its classes [n, most], padded with -1."""

    features: jax.Array
    videos: jax.Array
    classes: jax.Array


def squared_distances(rows: jax.Array, everything: jax.Array) -> jax.Array:
    norms = (rows**2).sum(axis=1)[:, None] + (everything**2).sum(axis=1)
    return jnp.maximum(norms - 2 * rows @ everything.T, 0)


def gaussian_neighbours(distances: jax.Array, others: jax.Array, perplexity: float) -> jax.Array:
    """One row: exp(-beta d) over `others`, normalised, with beta bisected to the perplexity."""
    gaps = distances - jnp.min(distances, where=others, initial=jnp.inf)
    gaps = jnp.where(others, gaps, 0)

    def weights(log_beta: jax.Array) -> jax.Array:
        return others * jnp.exp(-jnp.exp(log_beta) * gaps)

    def narrow(step: jax.Array, log_beta: jax.Array) -> jax.Array:
        w = weights(log_beta)
        entropy = jnp.log(w.sum()) + jnp.exp(log_beta) * (w * gaps).sum() / w.sum()
        return log_beta + jnp.sign(entropy - np.log(perplexity)) * (high - low) / 2.0 ** (step + 2)

    low, high = _LOG_BETA_RANGE
    w = weights(jax.lax.fori_loop(0, _BISECTIONS, narrow, jnp.float32((low + high) / 2)))
    return w / w.sum()


def target_rows(
    frames: Frames,
    rows: jax.Array,
    views: Sequence[int],
    weights: Sequence[float],
    perplexity: float,
) -> jax.Array:
    """P[rows]. `weights` has one entry for each view, then the video's and the class's."""
    others = rows[:, None] != jnp.arange(len(frames.videos))
    parts = []
    for start, stop in itertools.pairwise(np.cumsum([0, *views])):
        x = frames.features[:, start:stop]
        mean_distance = jnp.maximum(2 * x.var(axis=0).sum(), 1e-30)
        distances = squared_distances(x[rows], x) / mean_distance
        parts.append(jax.vmap(gaussian_neighbours, (0, 0, None))(distances, others, perplexity))
    ours, theirs = frames.classes[rows, None, :, None], frames.classes[None, :, None, :]
    same_class = ((ours == theirs) & (ours >= 0)).any(axis=(2, 3))
    for same in (frames.videos[rows, None] == frames.videos, same_class):
        parts.append((same & others) / jnp.maximum((same & others).sum(axis=1, keepdims=True), 1))
    # A frame with no partner of some kind gives that share to the other kinds.
    mixed = sum(weight * part for weight, part in zip(weights, parts, strict=True))
    return mixed / jnp.maximum(jnp.sum(mixed, axis=1, keepdims=True), FLOOR)


def divergence(z: jax.Array, rows: jax.Array, p: jax.Array, balance: float) -> jax.Array:
    """balance KL(P||Q) + (1 - balance) KL(Q||P) for each of `rows`, given `p` = P[rows]."""

    def one_row(row: jax.Array, distances: jax.Array, p: jax.Array) -> jax.Array:
        others = jnp.arange(len(z)) != row
        log_q = jnp.where(others, jax.nn.log_softmax(jnp.where(others, -distances, -jnp.inf)), 0)
        # Q's floor changes the value only: a neighbour pushed past it is still pulled back.
        log_q += jax.lax.stop_gradient(jnp.maximum(np.log(FLOOR) - log_q, 0))
        log_ratio = log_q - jnp.log(jnp.maximum(p, FLOOR))
        return (others * ((1 - balance) * jnp.exp(log_q) - balance * p) * log_ratio).sum()

    return jax.vmap(one_row)(rows, squared_distances(z[rows], z), p)
