"""The circumstances of one call to `Method.fit`."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

Params = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """Attributes:
    seed: the only source of randomness.
    checkpoints: where the training loop keeps its state, if anywhere.
    validate: scores learned arrays for the validation curve.
    identity: a digest of the settings, seed and data, so that only the same run is resumed.
    """

    seed: int = 0
    checkpoints: Path | None = None
    validate: Callable[[Params], float] | None = None
    identity: Callable[[], str] = str

    def rng(self, *stream: int) -> np.random.Generator:
        """A generator that depends only on the seed and `stream`, such as the step number."""
        return np.random.default_rng([self.seed, len(stream), *stream])


def digest(record: Any, arrays: Any) -> str:
    """A fingerprint of a JSON record and a tree of arrays."""
    leaves = jax.tree_util.tree_leaves_with_path(arrays)
    layout = [([key.key for key in path], x.shape, x.dtype.name) for path, x in leaves]
    total = hashlib.sha256(json.dumps([record, layout], sort_keys=True).encode())
    for _, array in leaves:
        total.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return total.hexdigest()[:32]
