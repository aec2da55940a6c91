"""Every search against counting bits and sorting with NumPy."""

import jax
import numpy as np
import pytest
from helpers import plain_distances
from hypothesis import given
from hypothesis import strategies as st

import vhash_jax as vh
from vhash_jax.search import scan


def random_codes(rng, videos, bits, pool=None, most=1):
    """With `pool`, codes are drawn from that many distinct ones, which makes heavy ties."""
    counts = rng.integers(1, most + 1, videos)
    values = rng.integers(0, 2, (pool or counts.sum(), bits), np.uint8)
    if pool:
        values = values[rng.integers(0, pool, counts.sum())]
    return vh.Codes.from_bits(values, counts=counts)


def popcounts(queries, codes):
    return np.stack([np.bitwise_count(codes.packed ^ q).sum(axis=1) for q in queries.packed])


def assert_top(hits, table, k):
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(hits.positions, order)
    np.testing.assert_allclose(hits.distances, np.take_along_axis(table, order, 1), atol=1e-9)


def assert_within(near, table, radius):
    assert len(near) == len(table)
    for hits, row in zip(near, table, strict=True):
        inside = np.flatnonzero(row <= radius)
        inside = inside[np.argsort(row[inside], kind="stable")]
        np.testing.assert_array_equal(hits.positions, inside)
        np.testing.assert_allclose(hits.distances, row[inside], atol=1e-9)


@given(
    seed=st.integers(0, 99),
    size=st.integers(0, 300),
    queries=st.sampled_from([0, 3, 4]),
    bits=st.sampled_from([1, 7, 32, 33, 61]),
    pool=st.sampled_from([None, 1, 3]),
    most=st.sampled_from([1, 1, 4]),
    k=st.sampled_from([1, 10, 1000]),
    share=st.floats(0, 1.1),
)
def test_small_indexes(seed, size, queries, bits, pool, most, k, share):
    everything = random_codes(np.random.default_rng(seed), size + queries, bits, pool, most)
    codes, queries = everything[:size], everything[size:]
    table, index = plain_distances(queries, codes), vh.Index(codes)
    radius = round(share * bits) + 0.001 * (most > 1)
    assert_top(index.search(queries, k), table, k)
    assert_within(index.within(queries, radius), table, radius)
    np.testing.assert_allclose(index.distances(queries), table, atol=1e-9)


@pytest.mark.parametrize(
    ("bits", "size", "k", "pool", "options"),
    [
        (64, 70_001, 10, None, {}),
        (12, 31_000, 100, None, {}),
        (300, 5000, 7, 50, {}),
        (64, 70_001, 300, 400, {}),
        (13, 70_001, 2500, None, {}),
        (64, 31_000, 10, None, {"select_on_device": True}),
        (20, 31_000, 2500, None, {"select_on_device": True}),
        (70, 9000, 3, 40, {"select_on_device": True, "scan": "product"}),
    ],
)
def test_large_indexes(bits, size, k, pool, options):
    everything = random_codes(np.random.default_rng(0), size + 40, bits, pool)
    codes, queries = everything[:size], everything[size:]
    table, index = popcounts(queries, codes), vh.Index(codes, **options)
    assert_top(index.search(queries, k), table, k)
    assert_within(index.within(queries, bits // 4), table, bits // 4)
    np.testing.assert_array_equal(index.distances(queries), table)


@pytest.mark.parametrize("k", [5, 3000])
def test_segments_merge_exactly(monkeypatch, k):
    monkeypatch.setattr(scan, "SEGMENT", 2048)
    everything = random_codes(np.random.default_rng(1), 4104, 9)
    codes, queries = everything[:4100], everything[4100:]
    assert_top(vh.Index(codes).search(queries, k), popcounts(queries, codes), k)


@pytest.mark.parametrize(("bits", "radius"), [(64, 2), (75, 3), (31, 0), (40, 1)])
def test_part_tables_find_every_close_pair(bits, radius):
    rng = np.random.default_rng(2)
    originals = rng.integers(0, 2, (1000, bits), np.uint8)
    originals[:100] = originals[0]  # A crowd, which the tables leave to the scan.
    values = np.concatenate([originals ^ (rng.random(originals.shape) < 1 / bits) for _ in "abc"])
    codes = vh.Codes.from_bits(values)
    table, index = popcounts(codes, codes), vh.Index(codes)
    assert_within(index.within(codes, radius), table, radius)
    assert index._tables is not None
    first, second, distances = index.pairs(radius)
    expected = np.argwhere(np.triu(table <= radius, 1))
    assert sorted(zip(first, second, strict=True)) == list(map(tuple, expected))
    np.testing.assert_array_equal(distances, table[first, second])


def test_long_videos_keep_exact_distances():
    rng = np.random.default_rng(3)
    values = rng.random((6000, 64)) < 0.02
    codes = vh.Codes.from_bits(values, counts=[2000, 2500, 1400, 100])
    parts = np.split(values, codes.offsets[1:-1])
    means = np.array([part.mean(axis=0) for part in parts])
    table = means @ (1 - means).T + (1 - means) @ means.T
    assert_top(vh.Index(codes).search(codes, 4), table, 4)


def test_real_valued_queries_weigh_each_bit():
    rng = np.random.default_rng(4)
    codes, scores = random_codes(rng, 40_000, 70, pool=5000), rng.normal(size=(3, 70))
    table = (np.abs(scores)[:, None] * ((scores > 0)[:, None] != codes.unpacked())).sum(axis=2)
    assert_top(vh.Index(codes).search_scores(scores, 20), table, 20)


def test_new_sizes_seldom_compile():
    rng, compiled = np.random.default_rng(5), []
    vh.Index(random_codes(rng, 10_000, 64)).search(random_codes(rng, 9, 64), 10)
    listener = lambda event, seconds, **details: compiled.append(event)  # noqa: E731
    jax.monitoring.register_event_duration_secs_listener(listener)
    for size, queries in [(8200, 7), (9001, 20), (10_240, 31)]:
        vh.Index(random_codes(rng, size, 64)).search(random_codes(rng, queries, 64), 10)
    assert not [event for event in compiled if "compile" in event]
    vh.Index(random_codes(rng, 5000, 160)).search(random_codes(rng, 9, 160), 10)
    assert [event for event in compiled if "compile" in event]


def test_bits_are_packed_as_faiss_packs_them():
    faiss = pytest.importorskip("faiss")
    values = np.random.default_rng(6).normal(size=(1, 64)).astype(np.float32)
    theirs = np.empty((1, 8), np.uint8)
    faiss.real_to_binary(64, faiss.swig_ptr(values), faiss.swig_ptr(theirs))
    np.testing.assert_array_equal(vh.Codes.from_bits(values).packed, theirs)


def test_mistakes_are_named():
    packed = np.zeros((2, 8), np.uint8)
    index = vh.Index(vh.Codes.from_packed(packed, model="a"))
    for call, message in [
        (lambda: index.search(vh.Codes.from_packed(packed, model="b")), "different models"),
        (lambda: index.search(vh.Codes.from_packed(packed[:, :4])), "32-bit"),
        (lambda: index.search(packed), "Expected Codes"),
        (lambda: index.search(index.codes, k=0), "k must be"),
        (lambda: index.within(index.codes, -1), "radius"),
        (lambda: index.search_scores(np.full((1, 64), np.nan)), "finite"),
        (lambda: vh.Codes.from_packed(packed.astype(int)), "uint8"),
        (lambda: vh.Codes.from_packed(packed + 255, bits=60), "past the first 60"),
    ]:
        with pytest.raises(vh.Error, match=message):
            call()
