"""How many codes lie at each Hamming distance from each query."""

import numpy as np


def count(queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """From packed queries and codes to int64 [queries, 8 * bytes + 1]."""
    bins = 8 * codes.shape[1] + 1
    rows = [
        np.bincount(np.bitwise_count(codes ^ query).sum(axis=1, dtype=int), minlength=bins)
        for query in queries
    ]
    return np.stack(rows)
