"""Under a memory cap, oversized input is refused, and long or large videos still work."""

import io
import json
import subprocess
import sys
import zipfile

import av
import numpy as np
import pytest
from PIL import Image
from video.clips import encode, picture

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

# Prints, for each statement, its error and how far memory has grown since the first ended.
CAPPED = """
import json, os, re, resource, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Each thread has its own buffers.
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
import vhash_jax as vh
from vhash_jax import datasets, video
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
exec(sys.argv[1])
before = peak()
for statement in sys.argv[2:]:
    try:
        error = exec(statement)
    except vh.Error as caught:
        error = str(caught)
    print(json.dumps([error, peak() - before]))
"""


def capped(folder, first, statements):
    command = [sys.executable, "-c", CAPPED, first, *statements]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    print(result.stdout)
    return [json.loads(line) for line in result.stdout.splitlines()]


def still_video(path, size, frames, fps):
    still = av.VideoFrame.from_ndarray(picture(0, *size), "rgb24").reformat(format="yuv420p")
    options = {"preset": "ultrafast", "x264-params": ""}
    encode(path, frames, fps=fps, options=options, draw=lambda _: still)


def test_oversized_input_is_refused_before_memory_is_taken(tmp_path):
    h5py = pytest.importorskip("h5py")
    encode(tmp_path / "small.mp4", range(4))
    still_video(tmp_path / "hd.mp4", (1280, 720), range(1600), 25)
    encode(tmp_path / "decade.mkv", [0, 10 * 365 * 86400], fps=1, options={"bf": "0"})
    (tmp_path / "wall.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(99))
    Image.new("1", (9000, 9000)).save(tmp_path / "wall.png")
    terabytes = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 1000)}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), terabytes)
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("features.npy", header.getvalue())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", terabytes["shape"], "f4", chunks=(10, 10))
    np.save(tmp_path / "wide.npy", np.zeros((1, 300_000), np.uint8))
    refusals = {
        "vh.read_frames('wall.y4m', 1)": "above the limit",
        "video.read_image('wall.png')": "above the limit",
        "vh.read_frames('small.mp4', 10**9)": "1,000,000",
        "vh.read_frames('small.mp4', every=1e-9)": "1,000,000",
        "vh.extract('decade.mkv', 'thumbnail', every=1)": "1,000,000",
        "vh.Library('library').index('decade.mkv', backbone='thumbnail')": "No video",
        "vh.read_frames('hd.mp4')": "4 GiB",
        "vh.methods.get('lsh', bits=10**9)": "2,048",
        "datasets.read_features('a.npy')": "does not hold",
        "datasets.read_features('a.npz')": "declares",
        "datasets.read_features('a.h5')": "declares",
        "datasets.read_codes('a.h5')": "declares",
        "datasets.read_features('wide.npy')": "262,144",
    }
    outcomes = capped(tmp_path, "vh.extract('small.mp4', 'thumbnail')", refusals)
    for (statement, expected), (error, megabytes) in zip(refusals.items(), outcomes, strict=True):
        assert expected in str(error), statement
        assert megabytes < 150, statement


@pytest.mark.parametrize(
    ("size", "seconds", "megabytes"), [((96, 64), 7200, 250), ((3840, 2160), 60, 800)]
)
def test_two_hours_and_4k_take_the_memory_of_a_few_frames(tmp_path, size, seconds, megabytes):
    """The frames would take 540 MB at the network's size, and 1.5 GB at their own."""
    encode(tmp_path / "small.mp4", range(4))
    still_video(tmp_path / "a.mp4", size, range(seconds), 1)
    first = "vh.Library('library').index('small.mp4', backbone='thumbnail')"
    statements = [
        f"assert sum(1 for _ in video.iter_frames('a.mp4', video.Sampling())) == {seconds}",
        f"assert len(vh.extract('a.mp4', 'thumbnail', every=2).values) == {seconds // 2}",
        "assert vh.Library('library').index('a.mp4').added == 1",
    ]
    for error, grown in capped(tmp_path, first, statements):
        assert error is None
        assert grown < megabytes
