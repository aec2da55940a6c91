"""Boosted trees: grown by LightGBM, kept as arrays, evaluated in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vhash_jax.errors import import_extra
from vhash_jax.methods.run import Params

MAX_DEPTH = 8


class Booster:
    """Fits one forest after another to the same rows, which are binned only once."""

    def __init__(self, x: np.ndarray, trees: int, depth: int, rng: np.random.Generator) -> None:
        self._lightgbm = import_extra("lightgbm", "research")
        self._x, self._trees, self._depth, self._rng = x, trees, depth, rng
        self._options = {
            "objective": "binary",
            "max_depth": depth,
            "num_leaves": 2**depth,
            "learning_rate": 0.1,
            "feature_fraction": 0.3,
            "extra_trees": True,
            "max_bin": 31,
            "min_data_in_leaf": int(np.clip(len(x) // 100, 1, 20)),
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "use_missing": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        self._data = self._lightgbm.Dataset(x, np.zeros(len(x)), params=self._options).construct()

    def fit(self, targets: np.ndarray) -> tuple[Params, np.ndarray]:
        """A forest for `predict` that gives the log odds of boolean targets, and its own scores."""
        self._data.set_label(targets)
        options = {**self._options, "seed": int(self._rng.integers(2**31))}
        model = self._lightgbm.train(options, self._data, self._trees, keep_training_booster=True)
        leaves = 2**self._depth
        forest = {
            "columns": np.zeros((self._trees, leaves - 1), np.int32),
            "thresholds": np.zeros((self._trees, leaves - 1), np.float32),
            "leaves": np.zeros((self._trees, leaves), np.float32),
        }
        for number, tree in enumerate(model.dump_model()["tree_info"]):
            _fill({name: array[number] for name, array in forest.items()}, tree["tree_structure"])
        return forest, model.predict(self._x, raw_score=True, num_threads=1)


def _fill(tree: Params, node: dict[str, Any], place: int = 0) -> None:
    """Lay a tree out as a full one: node i has the children 2i + 1 and 2i + 2."""
    inner = len(tree["columns"])
    if place >= inner:
        tree["leaves"][place - inner] = node["leaf_value"]
        return
    if "split_feature" in node:
        tree["columns"][place], tree["thresholds"][place] = node["split_feature"], node["threshold"]
    _fill(tree, node.get("left_child", node), 2 * place + 1)
    _fill(tree, node.get("right_child", node), 2 * place + 2)


def predict(forest: Params, columns: jax.Array) -> jax.Array:
    """The summed leaves [n] for inputs [dim, n]."""
    values = forest["leaves"][..., None]
    while (width := values.shape[1] // 2) > 0:
        level = slice(width - 1, 2 * width - 1)
        right = columns[forest["columns"][:, level]] > forest["thresholds"][:, level, None]
        values = jnp.where(right, values[:, 1::2], values[:, ::2])
    return jnp.sum(values, axis=(0, 1))
