"""Training 64-bit ITQ, PCA included, against faiss's ITQTransform."""

import functools
from collections.abc import Iterator

import numpy as np

import vhash_jax as vh
from benchmarks.timing import Row, best_time

BITS = 64
HELD_OUT = 2000


def clustered_rows(count: int, dim: int) -> np.ndarray:
    """Clusters whose variance falls off along random axes, as that of image features does."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((200, 256), np.float32)
    latent = centres[rng.integers(200, size=count)] + rng.standard_normal((count, 256), np.float32)
    axes = (
        rng.standard_normal((256, dim), np.float32) / np.arange(1, 257, dtype="f")[:, None] ** 0.5
    )
    return latent @ axes + rng.standard_normal((count, dim), np.float32)


def quantisation_error(scores: np.ndarray) -> float:
    """The squared distance from a unit frame to its corner of the cube, scaled to length one."""
    return float(2 - 2 * np.abs(scores).sum(axis=1).mean() / BITS**0.5)


def compare(count: int, dim: int) -> Row:
    import faiss

    held_out, x = np.split(clustered_rows(HELD_OUT + count, dim), [HELD_OUT])
    fit = functools.partial(vh.methods.ITQ(bits=BITS).fit, vh.Features.from_arrays(x))
    ours = best_time(fit)
    transforms = []

    def fit_faiss() -> None:
        transforms.append(faiss.ITQTransform(dim, BITS, True))
        transforms[-1].train(x)

    peer = best_time(fit_faiss, repeats=1 if dim > 1024 else 5)
    our_error = quantisation_error(fit().scores(vh.Features.from_arrays(held_out)))
    peer_error = quantisation_error(transforms[-1].apply(held_out))
    # faiss learns from at most max(10 x dim, 32,768) rows: the same number as ours, at both sizes.
    note = (
        f"both learn from {min(count, vh.methods.ITQ().samples):,} rows in 50 rounds; "
        f"held-out quantisation error {our_error:.3f} against {peer_error:.3f}"
    )
    return Row(f"ITQ training, {count:,} x {dim:,}", ours, peer, "faiss ITQTransform", 2, note)


def measure() -> Iterator[Row]:
    yield compare(100_000, 768)
    # At VGG's 4,096 columns, faiss's full eigendecomposition takes minutes.
    yield compare(10_000, 1536)
