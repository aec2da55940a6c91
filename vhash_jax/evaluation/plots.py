"""Results as pictures."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from vhash_jax.errors import import_extra
from vhash_jax.evaluation.experiment import Benchmark, Plot
from vhash_jax.evaluation.markup import one_line
from vhash_jax.evaluation.results import Result, Results, Summary, metric_heading

_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.3,
}
_DASHES = ("-", "--", ":", "-.")


def require_matplotlib() -> Any:
    return import_extra("matplotlib", "research")


def pictures(results: Results) -> Iterator[tuple[str, bytes]]:
    """A file ending and its content, as PNG and as PDF, for each of the experiment's plots."""
    benchmarks = [
        benchmark
        for benchmark in results.experiment.benchmarks
        if any(trial.metrics for trial in results.on(benchmark))
    ]
    for plot in results.experiment.plots if benchmarks else ():
        with require_matplotlib().rc_context(_STYLE):
            figure = draw(results, plot, benchmarks)
            for kind in ("png", "pdf"):
                content = io.BytesIO()
                figure.savefig(content, format=kind, dpi=150)
                yield f"{plot.of or plot.kind}.{kind}", content.getvalue()


def draw(results: Results, plot: Plot, benchmarks: list[Benchmark]) -> Any:
    from matplotlib.figure import Figure

    experiment = results.experiment
    painter = {"bars": _bars, "sweep": _sweep}.get(plot.kind)
    rows, columns = (1, len(benchmarks)) if painter else (len(benchmarks), len(experiment.bits))
    width, height = 4.6 if painter else 3.4, 3.3 * rows + 0.4
    if plot.kind == "bars":
        width, height = 5.5, 1.4 + len(experiment.entries) * (0.12 + 0.1 * len(experiment.bits))
    figure = Figure((max(7, width * columns + 2), height), layout="constrained")
    same_y: Any = {"bars": "row", "sweep": False}.get(plot.kind, "row")
    grid = figure.subplots(rows, columns, squeeze=False, sharey=same_y)
    keys: dict[str, Any] = {}
    for number, benchmark in enumerate(benchmarks):
        if painter:
            keys |= painter(grid[0, number], results, plot, benchmark)
            continue
        for axes, bits in zip(grid[number], experiment.bits, strict=True):
            keys |= _curves(axes, results, plot, benchmark, bits)
        grid[number, 0].set_ylabel("recall" if plot.kind == "recall" else "precision")
    figure.suptitle(one_line(experiment.title))
    figure.legend(
        list(keys.values()),
        list(map(one_line, keys)),
        loc="outside right center",
        ncols=1 + len(keys) // (14 * rows),
        frameon=False,
    )
    return figure


def _curves(
    axes: Any, results: Results, plot: Plot, benchmark: Benchmark, bits: int
) -> dict[str, Any]:
    lines = {}
    for number, entry in enumerate(results.experiment.entries):
        trials = results.of(benchmark, entry, bits)
        if not all(trial.metrics for trial in trials):
            continue
        depths, precision, recall = _mean_curve(trials)
        shown = depths <= (plot.depth or depths[-1])
        x = recall if plot.kind == "pr" else depths
        y = recall if plot.kind == "recall" else precision
        (lines[results.heading(entry)],) = axes.plot(
            x[shown], y[shown], color=f"C{number % 10}", linestyle=_DASHES[number // 10 % 4]
        )
    axes.set(
        title=one_line(f"{benchmark.label}, {bits} bits"),
        xlabel="recall" if plot.kind == "pr" else "videos retrieved",
    )
    axes.set_xlim(0, 1 if plot.kind == "pr" else None)
    axes.update_datalim([(0, 0)])
    axes.grid()
    return lines


def _mean_curve(trials: list[Result]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over the seeds, whose databases may differ in size."""
    curves = [trial.metrics["curve"] for trial in trials]
    depths = np.array(min((curve["depths"] for curve in curves), key=max))
    precision, recall = (
        np.mean([np.interp(depths, curve["depths"], curve[name]) for curve in curves], axis=0)
        for name in ("precision", "recall")
    )
    return depths, precision, recall


def _bars(axes: Any, results: Results, plot: Plot, benchmark: Benchmark) -> dict[str, Any]:
    entries, lengths = results.experiment.entries, results.experiment.bits
    height, bars = 0.8 / len(lengths), {}
    for number, bits in enumerate(lengths):
        means, spreads = _numbers([results.summary(benchmark, e, bits, plot.of) for e in entries])
        places = np.arange(len(entries)) - 0.4 + (number + 0.5) * height
        bars[f"{bits} bits"] = axes.barh(
            places, means, height, xerr=spreads, color=f"C{number}", error_kw={"linewidth": 0.8}
        )
    axes.set_yticks(range(len(entries)), [one_line(results.heading(entry)) for entry in entries])
    axes.set(
        title=one_line(benchmark.label),
        xlabel=metric_heading(plot.of, benchmark.protocol.scoring),
        ylim=(len(entries) - 0.5, -0.5),
    )
    axes.grid(axis="x")
    return bars


def _sweep(axes: Any, results: Results, plot: Plot, benchmark: Benchmark) -> dict[str, Any]:
    # Evenly spaced, since a sweep may hold both zero and several orders of magnitude.
    entries = [entry for entry in results.experiment.entries if plot.of in entry.settings]
    lines = {}
    for bits in results.experiment.bits:
        means, spreads = _numbers([results.summary(benchmark, e, bits, "map") for e in entries])
        lines[f"{bits} bits"] = axes.errorbar(range(len(entries)), means, spreads, fmt="o-")
    axes.set_xticks(range(len(entries)), [one_line(str(e.settings[plot.of])) for e in entries])
    axes.set(
        title=one_line(benchmark.label),
        xlabel=one_line(plot.of),
        ylabel=metric_heading("map", benchmark.protocol.scoring),
    )
    axes.grid()
    return lines


def _numbers(summaries: list[Summary | None]) -> tuple[list[float], list[float]]:
    """Means and spreads; what is missing is NaN, which is not drawn."""
    means = [summary.mean if summary else np.nan for summary in summaries]
    return means, [(summary and summary.spread) or 0.0 for summary in summaries]
