"""A collection of awkward files that all show one 4 s test card, made by other programs."""

import importlib.util
import io
import json
import warnings

import numpy as np
import pytest
from helpers import vhash

import vhash_jax as vh
from vhash_jax.errors import VideoError
from vhash_jax.video import decoding, find_videos
from vhash_jax.video.images import decode_image

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "awkward"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_bytes())


@pytest.fixture(scope="module")
def shown_time(shared, expected):
    """Checks a frame of the named file, and gives the time that it shows."""
    spec = importlib.util.spec_from_file_location("testcard", shared / "testcard.py")
    spec.loader.exec_module(testcard := importlib.util.module_from_spec(spec))

    def read(name, pixels):
        reading = testcard.read_picture(pixels)
        assert reading.upright, name
        assert reading.aspect == pytest.approx(4 / 3, abs=0.02), name
        assert reading.colour_error <= expected[name]["colour_tolerance"], name
        return reading.time

    return read


@pytest.mark.parametrize("small", [decoding.SMALL_VIDEO_PIXELS, 0], ids=["in order", "shortcuts"])
def test_reading(folder, expected, shown_time, small, monkeypatch):
    monkeypatch.setattr(decoding, "SMALL_VIDEO_PIXELS", small)
    found = find_videos(folder).names
    for name, entry in expected.items():
        assert (name in found) == (entry["outcome"] != "ignored"), name
        if entry["outcome"] == "refused":
            with pytest.raises(VideoError, match=f"{name}: .*{entry['cause']}"):
                vh.read_frames(folder / name, 8)
        if entry["outcome"] not in ("same", "partial"):
            continue
        with warnings.catch_warnings(record=True, action="always") as caught:
            clip = vh.read_frames(folder / name, 8)
        times = np.array([shown_time(name, pixels) for pixels in clip.pixels])
        assert np.abs(times - clip.times).max() <= entry["time_tolerance"], name
        if entry["outcome"] == "same":
            assert np.abs(times - np.arange(0.25, 4, 0.5)).max() <= entry["time_tolerance"], name
        # Shortcuts cannot see damage in frames that they pass over.
        if small or entry["outcome"] == "same":
            assert len(caught) == (entry["outcome"] == "partial"), name


def test_indexing(folder, expected, shown_time, tmp_path):
    said = vhash("index", folder, "--library", tmp_path, "--backbone", "thumbnail").stderr
    library = vh.Library(tmp_path)
    videos = {video.path.rpartition("/")[2]: video for video in library}
    for name, entry in expected.items():
        outcome, lines = entry["outcome"], [x for x in said.splitlines() if f"/{name}" in x]
        assert (name in videos) == (outcome in ("same", "partial")), name
        assert len(lines) == (outcome in ("partial", "refused")), name
        if lines:
            assert entry.get("cause", "Only part") in lines[0]
        if name in videos:
            middle = shown_time(name, decode_image(io.BytesIO(library.thumbnail(videos[name].id))))
            assert middle == pytest.approx(videos[name].duration / 2, abs=entry["time_tolerance"])
        if outcome == "same":
            assert videos[name].duration == pytest.approx(4, abs=entry["time_tolerance"]), name
