"""The outcome of an experiment, and its means and spreads over the seeds."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from vhash_jax.evaluation.experiment import METRICS, Benchmark, Entry, Experiment
from vhash_jax.evaluation.metrics import Scoring
from vhash_jax.features import Recipe

_DIGITS = {
    "constant_bits": 0,
    "distinct_codes": 0,
    "codes_per_video": 0,
    "retrieval_seconds": 4,
    "training_seconds": 1,
}


@dataclass(frozen=True)
class Result:
    """One entry on one benchmark, at one code length and seed: its metrics, or why it has none."""

    benchmark: str
    entry: str
    bits: int
    seed: int | None = None
    protocol: Mapping[str, Any] | None = None
    split: Mapping[str, int | None] | None = None
    features: Recipe | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    reconstructed: bool = False
    metrics: Mapping[str, Any] = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class Summary:
    """A metric's mean, and its sample standard deviation if there are several runs."""

    mean: float
    spread: float | None
    runs: int

    @classmethod
    def of(cls, runs: Sequence[Mapping[str, Any]], metric: str) -> "Summary | None":
        """None unless every run has the metric: a mean of the lucky seeds would mislead."""
        values: list[Any] = [run.get(metric) for run in runs]
        if not values or None in values:
            return None
        spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), spread, len(values))

    def text(self, metric: str, digits: int = 3) -> str:
        digits, numbers = _DIGITS.get(metric, digits), [self.mean]
        if self.spread is not None and (digits or self.spread):
            numbers.append(self.spread)
        return " ± ".join(f"{number:.{digits}f}" for number in numbers)


@dataclass(frozen=True)
class Results:
    experiment: Experiment
    trials: tuple[Result, ...]

    def of(self, benchmark: Benchmark, entry: Entry, bits: int) -> list[Result]:
        """One result a seed."""
        return self._cells[benchmark.label, entry.label, bits]

    def on(self, benchmark: Benchmark) -> list[Result]:
        return [trial for trial in self.trials if trial.benchmark == benchmark.label]

    def summary(self, benchmark: Benchmark, entry: Entry, bits: int, metric: str) -> Summary | None:
        return Summary.of([trial.metrics for trial in self.of(benchmark, entry, bits)], metric)

    def heading(self, entry: Entry) -> str:
        """The entry's label, with a dagger if its method is a reconstruction."""
        marked = any(trial.reconstructed for trial in self.trials if trial.entry == entry.label)
        return entry.label + " †" * marked

    def to_json(self) -> dict[str, Any]:
        return {"title": self.experiment.title, "trials": [asdict(trial) for trial in self.trials]}

    @functools.cached_property
    def _cells(self) -> dict[tuple[str, str, int], list[Result]]:
        cells = defaultdict(list)
        for trial in self.trials:
            cells[trial.benchmark, trial.entry, trial.bits].append(trial)
        return cells


def metric_heading(metric: str, scoring: Scoring) -> str:
    cut_off = f"@{scoring.k}" if metric == "map" and scoring.k else ""
    return METRICS[metric].format(at=scoring.at, radius=scoring.radius) + cut_off


def split_sentence(splits: Sequence[Mapping[str, Any]]) -> str:
    """The sizes of several draws of a protocol, and how far training saw the queries' sources."""

    def span(name: str) -> str:
        low, high = (extreme(split[name] for split in splits) for extreme in (min, max))
        return f"{low:,}" if low == high else f"{low:,} to {high:,}"

    sizes = f"{span('queries')} queries, {span('database')} videos in the database"
    if not any(split["train"] for split in splits):
        return f"{sizes}."
    sharing = "The data does not tell which videos share a source."
    if all(split["shared_sources"] is not None for split in splits):
        sharing = f"{span('shared_sources')} queries share a source video with the training set."
    return f"{span('train')} training videos, {sizes}. {sharing}"
