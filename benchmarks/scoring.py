"""Full-ranking mAP of 5,000 queries on 200,000 64-bit codes, against a NumPy argsort a query."""

from collections.abc import Iterator

import numpy as np

import vhash_jax as vh
from benchmarks.timing import Row, best_time

QUERIES, VIDEOS, PEER_QUERIES = 5_000, 200_000, 250


def argsort_map(
    queries: np.ndarray, codes: np.ndarray, query_labels: np.ndarray, labels: np.ndarray
) -> float:
    """The plain way at its fastest: hardware popcount, and a radix sort of one-byte distances."""
    words, labels, total = codes.view(np.uint64).ravel(), labels.astype(np.uint8), 0.0
    for query, label in zip(queries.view(np.uint64).ravel(), query_labels.tolist(), strict=True):
        order = np.argsort(np.bitwise_count(words ^ query), kind="stable")
        ranks = np.flatnonzero((labels == label).take(order)) + 1
        total += (np.arange(1, len(ranks) + 1) / ranks).mean()
    return total / len(queries)


def random_codes(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 256, (len(labels), 8), np.uint8)


def learned_like_codes(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A centre a class, with a few unsure bits; a fifth of the videos land at another class's."""
    classes = labels.max() + 1
    centres = rng.random((classes, 64)) < 0.5
    unsure = rng.permuted(np.tile(0.3 * 0.8 ** np.arange(64), (classes, 1)), axis=1)
    seen_as = np.where(rng.random(len(labels)) < 0.2, rng.permutation(labels), labels)
    bits = centres[seen_as] ^ (rng.random((len(labels), 64), np.float32) < unsure[seen_as])
    return np.packbits(bits, axis=1)


def compare(job: str, packed: np.ndarray, labels: np.ndarray) -> Row:
    queries, codes = (vh.Codes.from_packed(part) for part in np.split(packed, [QUERIES]))
    asked, held = np.split(labels, [QUERIES])
    sample = queries.packed[:PEER_QUERIES], codes.packed, asked[:PEER_QUERIES], held

    # The peer's order of ties is as good as random, so it must land on the tie-aware mean.
    ours = vh.mean_average_precision(queries[:PEER_QUERIES], codes, asked[:PEER_QUERIES], held)
    np.testing.assert_allclose(ours, argsort_map(*sample), rtol=0.01)
    distinct = len(np.unique(codes.packed.view(np.uint64)))
    return Row(
        f"Full-ranking mAP, 5,000 x 200,000, {job}",
        best_time(lambda: vh.mean_average_precision(queries, codes, asked, held)),
        best_time(lambda: argsort_map(*sample), 3) * QUERIES / PEER_QUERIES,
        "NumPy argsort a query",
        target=20,
        note=f"{distinct:,} distinct codes; the peer is timed on {PEER_QUERIES} queries and scaled",
    )


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for kind, make, classes in (
        ("random", random_codes, 100),
        ("random", random_codes, 10),
        ("learned-like", learned_like_codes, 100),
    ):
        labels = rng.integers(0, classes, QUERIES + VIDEOS)
        yield compare(f"{kind} codes, {classes} classes", make(labels, rng), labels)
