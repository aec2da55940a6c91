"""Retrieval metrics. A video is relevant to a query if they share a class."""

import typing
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vhash_jax import limits
from vhash_jax.codes import Codes
from vhash_jax.errors import Error
from vhash_jax.evaluation import distances, rankers
from vhash_jax.evaluation.ranking import Denominator, Ranking, Ties
from vhash_jax.labels import Labels


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Everything that decides a score once the codes and labels are given.

    Attributes:
        k: the cut-off of AP; None for the full ranking.
        ties: the order of videos at one distance. "average" is the expectation over all orders,
            "stable" keeps the database's order, "best" and "worst" put the relevant first or last.
        denominator: what AP's sum of precisions is divided by: the "relevant" videos of the whole
            database, the "hits" in the top k, "k" itself, or the "min" of k and the relevant.
        at: the N of precision@N and recall@N.
        radius: the inclusive Hamming radius of the look-up precision.
    """

    k: int | None = None
    ties: Ties = "average"
    denominator: Denominator = "relevant"
    at: int = 10
    radius: int = 2

    def __post_init__(self) -> None:
        if self.k is not None:
            limits.check_count("k", self.k)
        limits.check_count("at", self.at, high=limits.MAX_INDEX_SIZE)
        limits.check_count("radius", self.radius, low=0, high=limits.MAX_BITS)
        for name, kind in (("ties", Ties), ("denominator", Denominator)):
            if (value := getattr(self, name)) not in typing.get_args(kind):
                choices = ", ".join(typing.get_args(kind))
                raise Error(f"{name} must be one of {choices}, not {value!r}.")

    def __str__(self) -> str:
        depth = "the full ranking" if self.k is None else f"the top {self.k}"
        return f"mAP over {depth}, denominator {self.denominator}, ties {self.ties}"


def mean_average_precision(
    queries: Any,
    codes: Any,
    query_labels: Any,
    labels: Any,
    *,
    k: int | None = None,
    ties: Ties = "average",
    denominator: Denominator = "relevant",
    itself: Any = None,
) -> float:
    """The mean over queries of average precision; by default tie-aware, over the full ranking.

    `Scoring` explains `k`, `ties` and `denominator`. A query with nothing to find scores 0.

    Args:
        queries, codes: `Codes` and `Codes` rank by Hamming distance, averaged over all pairs
            where videos have several codes. Float scores [queries, bits] and `Codes` rank by the
            product of the scores and the +-1 bits. `Features` and `Features` rank by the cosine
            of the mean frames.
        query_labels, labels: anything that `Labels.of` reads.
        itself: each query's own position among `codes`, or -1; it is left out of its ranking.
            Implied when `queries` and `codes` are one object.
    """
    scoring = Scoring(k=k, ties=ties, denominator=denominator)
    rankings = _rank(queries, codes, query_labels, labels, scoring, itself)
    return float(sum(r.average_precision(k, denominator).sum() for r in rankings) / len(queries))


def measure(
    queries: Any,
    codes: Any,
    query_labels: Any,
    labels: Any,
    scoring: Scoring | None = None,
    *,
    itself: Any = None,
) -> dict[str, Any]:
    """Every metric in one pass, as plain JSON values; arguments as `mean_average_precision`.

    Returns means over the queries: "map"; "precision" and "recall" at `scoring.at`;
    "radius_precision", where finding nothing scores 0, and "radius_empty", the share of queries
    that found nothing (both None unless ranking by Hamming distance); "curve", precision and
    recall at each of its "depths". "unanswerable" counts the queries with nothing to find.
    """
    scoring = scoring or Scoring()
    rankings = _rank(queries, codes, query_labels, labels, scoring, itself)
    depths = _curve_depths(len(codes), scoring.at)
    blocks = [_totals(ranking, scoring, depths) for ranking in rankings]
    totals = {name: sum(block[name] for block in blocks) for name in blocks[0]}
    mean = {name: np.divide(total, len(queries)).tolist() for name, total in totals.items()}
    at = int(np.searchsorted(depths, min(scoring.at, len(codes))))
    has_radius = isinstance(queries, Codes)
    return {
        "map": mean["map"],
        "precision": mean["precision"][at],
        "recall": mean["recall"][at],
        "radius_precision": mean["radius_precision"] if has_radius else None,
        "radius_empty": mean["radius_empty"] if has_radius else None,
        "unanswerable": int(totals["unanswerable"]),
        "curve": {
            "depths": depths.tolist(),
            "precision": mean["precision"],
            "recall": mean["recall"],
        },
    }


def _totals(ranking: Ranking, scoring: Scoring, depths: np.ndarray) -> dict[str, Any]:
    found = ranking.hits_at(depths)
    each = {
        "map": ranking.average_precision(scoring.k, scoring.denominator),
        "precision": found / np.maximum(np.minimum(depths, ranking.length[:, None]), 1),
        "recall": found / np.maximum(ranking.relevant[:, None], 1),
        "radius_precision": ranking.near_hits / np.maximum(ranking.near, 1),
        "radius_empty": ranking.near == 0,
        "unanswerable": ranking.relevant == 0,
    }
    return {name: values.sum(axis=0) for name, values in each.items()}


def _curve_depths(size: int, at: int) -> np.ndarray:
    """Close together at the top of the ranking, and reaching its end."""
    spread = np.rint([*np.geomspace(1, size, 60), *np.linspace(1, size, 20)])
    return np.unique(np.minimum([*spread, at, 10, 100, 1000], size)).astype(np.int64)


def _rank(
    queries: Any, codes: Any, query_labels: Any, labels: Any, scoring: Scoring, itself: Any
) -> Iterator[Ranking]:
    """Check the arguments at once, and rank as the result is read."""
    distances.check_comparable(queries, codes)
    query_labels, labels = Labels.of(query_labels), Labels.of(labels)
    for name, videos, given in (("queries", queries, query_labels), ("videos", codes, labels)):
        if len(videos) != len(given):
            raise Error(f"There are {len(videos)} {name} but labels for {len(given)}.")
        if len(videos) == 0:
            raise Error(f"There are no {name} to rank.")
    if itself is None:
        itself = np.arange(len(codes)) if queries is codes else np.full(len(queries), -1)
    itself = np.asarray(itself)
    fits = itself.shape == (len(queries),) and itself.dtype.kind in "iu"
    if not fits or itself.min() < -1 or itself.max() >= len(codes):
        raise Error("itself must give each query's position among the codes, or -1.")
    rankings = rankers.rank(
        queries,
        codes,
        query_labels,
        labels,
        ties=scoring.ties,
        radius=scoring.radius,
        itself=itself,
    )
    return _warn_of_unanswerable(rankings, len(queries))


def _warn_of_unanswerable(rankings: Iterator[Ranking], queries: int) -> Iterator[Ranking]:
    count = 0
    for ranking in rankings:
        count += int((ranking.relevant == 0).sum())
        yield ranking
    if count:
        warnings.warn(
            f"{count} of {queries} queries share no class with any video, and score 0.",
            stacklevel=2,
        )
