"""Kernel ridge regression from a video's statistics to its classes, on a bounded set of anchors."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vhash_jax.methods.run import Params

_SHARPNESS = 0.75
_RIDGE = 0.1
_JITTER = 1e-3


def class_scores(params: Params, statistics: Any, xp: Any) -> Any:
    """[n, classes]: near one for a class that a video has, and near zero otherwise."""
    return _kernel(params, statistics, xp) @ params["weights"] + params["bias"]


def fit_classifier(
    anchors: np.ndarray,
    mix: np.ndarray,
    blocks: Iterable[tuple[np.ndarray, Any, np.ndarray]],
    probe: tuple[np.ndarray, Any, np.ndarray],
) -> tuple[Params, np.ndarray]:
    """The arrays for `class_scores`, and the scores that `probe` gets when left out of training.

    Args:
        anchors: statistics [m, 3, dim]. With every training video among them the fit is exact;
            otherwise it is Nystroem's approximation.
        mix: the weight of the leading statistics; the rest are not used.
        blocks: all training videos, as (statistics, sparse 0/1 classes, weights).
        probe: some of those videos, in the same form.
    """
    from scipy import linalg

    params = {"mix": mix, "anchors": _flat(mix, anchors)}
    identity = np.eye(len(anchors))
    root = np.linalg.cholesky(_kernel(params, anchors, np) + _JITTER * identity)
    whiten = linalg.solve_triangular(root, identity, lower=True).T.astype(np.float32)

    def inputs(statistics: np.ndarray) -> np.ndarray:
        return np.pad(_kernel(params, statistics, np) @ whiten, ((0, 0), (0, 1)), constant_values=1)

    gram: Any = np.diag(np.r_[np.full(len(anchors), _RIDGE), 0])
    moments: Any = 0
    for statistics, classes, weights in blocks:
        x = inputs(statistics) * np.sqrt(weights)[:, None]
        gram += x.T @ x
        moments += classes.T @ (x * np.sqrt(weights)[:, None])
    inverse = linalg.cho_solve(linalg.cho_factor(gram), np.eye(len(gram))).astype(np.float32)
    solution = inverse @ moments.T

    statistics, classes, weights = probe
    x, truth = inputs(statistics), classes.toarray()
    leverage = np.minimum(weights * ((x @ inverse) * x).sum(axis=1), 0.999)
    left_out = truth - (truth - x @ solution) / (1 - leverage[:, None])
    return {**params, "weights": whiten @ solution[:-1], "bias": solution[-1]}, left_out


def _flat(mix: Any, statistics: Any) -> Any:
    weighted = statistics[:, : len(mix)] * mix[:, None]
    return weighted.reshape(-1, len(mix) * statistics.shape[2])


def _kernel(params: Params, statistics: Any, xp: Any) -> Any:
    x, anchors = _flat(params["mix"], statistics), params["anchors"]
    squares = (x * x).sum(axis=1, keepdims=True) + (anchors * anchors).sum(axis=1)
    return xp.exp(_SHARPNESS * (2 * x @ anchors.T - squares))
