"""How time and memory grow: DCH at the paper's UCF101 size, and 100 million codes."""

import multiprocessing
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import vhash_jax as vh
from benchmarks._generated import clustered
from benchmarks.timing import Row, best_time


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def train(name: str, videos: int) -> tuple[float, float]:
    features = clustered(videos, 101)
    return best_time(lambda: vh.methods.get(name).fit(features), 1), peak_gigabytes()


def search(count: int) -> Row:
    packed = np.random.default_rng().integers(0, 2**63, (count, 1)).view(np.uint8)
    queries = vh.Codes.from_packed(packed[:: count // 256])
    vh.Index(vh.Codes.from_packed(packed[: 2**21])).search(queries)
    before, index = peak_gigabytes(), vh.Index(vh.Codes.from_packed(packed))
    assert not index.search(queries).distances[:, 0].any()
    held = 1 + (peak_gigabytes() - before) * 1e9 / packed.nbytes
    note = f"holds {held:.2f} times its packed codes, those included"
    return Row("Top-10, 100M codes", best_time(lambda: index.search(queries), 1), note=note)


def measure() -> Iterator[Row]:
    for name in ("dch", "default"):
        small, _ = in_new_process(train, name, 707)
        large, peak = in_new_process(train, name, 7070)
        note = f"a tenth of the frames: {small:.1f} s; peak memory {peak:.1f} GB, features included"
        job = f"Training {name}, 70,700 x 4,096, 101 classes, first call"
        yield Row(job, large, target=10 * small, note=note)
    yield in_new_process(search, 100_000_000)
