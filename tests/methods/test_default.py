"""The default method on the collections that users bring, and its parts against references."""

import numpy as np
import pytest
from helpers import clustered
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import vhash_jax as vh
from vhash_jax.methods.default import supervised
from vhash_jax.methods.default.classifier import class_scores, fit_classifier

DEFAULT = vh.methods.get("default")


def score(method, train, queries, database=None):
    hasher, database = method.fit(train), train if database is None else database
    codes = hasher.encode(queries), hasher.encode(database)
    return vh.mean_average_precision(*codes, queries.labels, database.labels)


def test_the_classifier_is_kernel_ridge_regression_and_knows_its_left_out_scores():
    x = np.random.default_rng(0).normal(0, 0.4, (20, 3, 6)).astype(np.float32)
    truth = np.eye(4, dtype=np.float32)[np.arange(20) % 4]
    data = x, csr_array(truth), np.ones(20, np.float32)
    params, left_out = fit_classifier(x, np.float32([1]), [data], data)
    # A large constant in the kernel stands for an unpenalised bias.
    kernel = np.exp(-0.75 * cdist(x[:, 0], x[:, 0], "sqeuclidean")) + 1e6

    def fitted(on):
        return kernel[:, on] @ np.linalg.solve(kernel[on][:, on] + 0.1 * np.eye(len(on)), truth[on])

    np.testing.assert_allclose(class_scores(params, x, np), fitted(np.arange(20)), atol=0.01)
    np.testing.assert_allclose(left_out[0], fitted(np.arange(1, 20))[0], atol=0.01)


def test_two_examples_a_class_are_enough():
    assert score(DEFAULT, clustered(12, 2), clustered(12, 5, seed=1)) > 0.95


def test_a_rare_class_is_found_among_common_ones():
    everything = clustered(4, 100, noise=0.9)
    rare = clustered(4, 10, noise=0.9, seed=1)[:10]
    assert score(DEFAULT, everything[97:], rare) > 0.85


def test_a_video_with_two_labels_is_near_both_classes():
    def videos(seed):
        single = clustered(4, 8, seed=seed)
        values = single.values.reshape(32, 6, -1)
        both = (values[:8] + values[8:16]) / 2**0.5
        labels = [[label] for label in single.labels] + [[0, 1]] * 8
        return vh.Features.from_arrays([*values, *both], labels)

    assert score(DEFAULT, videos(0), videos(1)[32:]) > 0.95


def test_the_direction_of_time_tells_classes_apart():
    def videos(seed):
        values = clustered(1, 24, seed=seed).values.reshape(24, 6, -1).copy()
        values[..., :8] += np.linspace(-2, 2, 6)[:, None]
        values[12:] = values[12:, ::-1]
        return vh.Features.from_arrays(values, ["sit"] * 12 + ["stand"] * 12)

    assert score(DEFAULT, videos(0), videos(1)) > 0.95


def test_a_videos_looks_let_classes_outside_the_labels_find_each_other(monkeypatch):
    database, queries = (clustered(16, 10, noise=0.8, seed=seed) for seed in (0, 1))
    data = database[:100], queries[100:], database[100:]
    with_looks = score(DEFAULT, *data)
    monkeypatch.setattr(supervised, "_LOOKS", 0)
    monkeypatch.setattr(supervised, "_LEAST_LOOKS", 0)
    assert with_looks > score(DEFAULT, *data) + 0.1


def test_without_labels_it_beats_itq():
    data = clustered(12, 30, noise=1.2), clustered(12, 5, noise=1.2, seed=1)
    assert score(vh.methods.Default(use_labels=False), *data) > score(vh.methods.ITQ(), *data)


@pytest.mark.parametrize("method", [DEFAULT, vh.methods.ITQ()])
def test_three_videos_get_three_codes(method):
    videos = clustered(3, 1).with_labels(None)
    assert len(np.unique(method.fit(videos).encode(videos).packed, axis=0)) == 3


@pytest.mark.slow
def test_ten_thousand_classes():
    train = clustered(10_000, 2, frames=1, dim=64, noise=0.2)
    queries = clustered(10_000, 1, frames=1, dim=64, noise=0.2, seed=1)[::20]
    assert score(DEFAULT, train, queries) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backbone", "official", "dvh"), [("vgg16", 0.56, 0.50), ("siglip-base", 0.77, 0.65)]
)
def test_jhmdb(shared, backbone, official, dvh):
    data = shared / "data"
    features = vh.load_features(data / f"features/jhmdb-{backbone}.npz", labels=data / "jhmdb")

    def mean_ap(method, protocol):
        protocol = vh.evaluation.protocols.get(protocol)
        return vh.evaluation.assess_method(method, features, protocol).summaries()["map"].mean

    assert mean_ap(DEFAULT, "official") >= official
    assert mean_ap(DEFAULT, "dvh-jhmdb") >= dvh
    assert mean_ap(DEFAULT, "unseen") >= 0.9 * mean_ap(vh.methods.ITQ(), "unseen")
