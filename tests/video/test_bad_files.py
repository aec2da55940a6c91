"""Damaged files give what they can, and other files a reason."""

import os
import sys
import warnings

import av
import numpy as np
import pytest
from PIL import Image
from video.clips import add_silence, encode, numbers, overwrite_packet, picture

import vhash_jax as vh
from vhash_jax import limits
from vhash_jax.errors import VideoError
from vhash_jax.video import Sampling, decoding, iter_frames


def cut(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    return path


@pytest.mark.parametrize("share", [0.6, 0.9])
@pytest.mark.parametrize(
    ("name", "muxer"),
    [
        ("a.mkv", None),
        ("a.avi", None),
        ("a.flv", None),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
    ],
)
def test_a_truncated_file_gives_its_first_part(tmp_path, name, muxer, share):
    path = cut(encode(tmp_path / name, muxer=muxer, options={"qp": "10"}), share)
    with pytest.warns(vh.VideoWarning, match="truncated") as caught:
        frames = list(iter_frames(path, Sampling(4)))
    assert len(caught) == 1
    assert [bool(frame.damage) for frame in frames] == [False, False, False, True]
    shown = numbers(frame.pixels for frame in frames)
    assert shown == [round(25 * frame.time) for frame in frames]
    np.testing.assert_allclose(np.diff(shown), 25 * share, atol=6)


def test_a_download_padded_with_zeros_is_partial(tmp_path):
    path = encode(tmp_path / "a.mkv")
    size = path.stat().st_size
    os.truncate(cut(path, 0.6), size)
    with pytest.warns(vh.VideoWarning, match="truncated"):
        assert max(numbers(vh.read_frames(path, 4).pixels)) < 60


@pytest.mark.parametrize("lost", [0, 5, 9])
def test_frames_around_a_damaged_one_keep_their_times(tmp_path, lost):
    path = encode(tmp_path / "a.avi", range(10), "mjpeg", pix_fmt="yuvj420p")
    overwrite_packet(path, lost, b"\0")
    with pytest.warns(vh.VideoWarning, match="damaged"):
        clip = vh.read_frames(path)
    assert numbers(clip.pixels) == [number for number in range(10) if number != lost]
    np.testing.assert_allclose(25 * clip.times, numbers(clip.pixels))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
def test_random_damage_gives_frames_or_a_reason(tmp_path, name, monkeypatch):
    data = np.frombuffer(encode(tmp_path / name).read_bytes(), np.uint8)
    rng, read = np.random.default_rng(0), 0
    for trial in range(16):
        monkeypatch.setattr(decoding, "SMALL_VIDEO_PIXELS", trial % 2 * 2**23)
        broken = data.copy()
        broken[rng.integers(len(data), size=12)] = rng.integers(256, size=12)
        (tmp_path / name).write_bytes(broken.tobytes())
        with warnings.catch_warnings(action="ignore", category=vh.VideoWarning):
            try:
                clip = vh.read_frames(tmp_path / name, 5)
            except VideoError as error:
                assert name in str(error)
                continue
        read += 1
        assert len(clip) == 5
        assert (np.diff(clip.times) >= 0).all()
    assert read >= 8


@pytest.mark.filterwarnings("error")
def test_harmless_oddities_are_read_in_silence(tmp_path):
    def tag(stream):
        stream.container.metadata["title"] = "caf#"

    data = encode(tmp_path / "a.avi", range(4), prepare=tag).read_bytes()
    files = {
        "latin-1 tag.avi": data.replace(b"caf#", b"caf\xe9"),
        "concat:a%02d.png [1]#?.MP4": data,
        "trailer.mp4": encode(tmp_path / "a.mp4", range(4)).read_bytes() + b"appended by a phone",
    }
    if sys.platform == "linux":
        files[os.fsdecode(b"caf\xe9.avi")] = data
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert numbers(vh.read_frames(tmp_path / name).pixels) == [0, 1, 2, 3]


def test_cover_art_is_not_the_video(tmp_path):
    def write(path, frames):
        with av.open(path, "w") as container:
            cover = container.add_stream("mjpeg", width=192, height=128, pix_fmt="yuvj420p")
            cover.disposition = av.stream.Disposition.attached_pic
            video = container.add_stream("libx264", 25, width=96, height=64) if frames else None
            add_silence(container, 1)
            container.mux(cover.encode(av.VideoFrame.from_ndarray(picture(99), "rgb24")))
            for number in range(frames):
                container.mux(video.encode(av.VideoFrame.from_ndarray(picture(number), "rgb24")))
            container.mux(video.encode() if frames else [])
        return path

    assert numbers(vh.read_frames(write(tmp_path / "film.mp4", 3)).pixels) == [0, 1, 2]
    with pytest.raises(VideoError, match="no video stream"):
        vh.read_frames(write(tmp_path / "song.mp4", 0))


def test_other_files_are_refused_with_their_cause(tmp_path):
    real = encode(tmp_path / "real.ts", range(4))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{real.name}\n#EXT-X-ENDLIST\n"
    texts = {
        "concat.mp4": f"ffconcat version 1.0\nfile {real.name}\n",
        "list.m3u8": playlist,
        "notes.txt": "Some notes.\n" * 400,
        "page.mp4": "<html>404</html>",
        "program.ts": "export const a = 1;\n",
    }
    for name, text in {**texts, "empty.mp4": ""}.items():
        (tmp_path / name).write_text(text)
    cut(encode(tmp_path / "cut.mp4"), 0.5)
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "folder.mp4").mkdir()
    causes = dict.fromkeys(texts, "not a video") | {
        "empty.mp4": "is empty",
        "cut.mp4": "truncated",
        "pipe.mp4": "not a regular file",
        "folder.mp4": "a folder",
        "absent.mp4": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=f"{name}: .*{cause}"):
            vh.read_frames(tmp_path / name)


@pytest.mark.parametrize("name", ["a.gif", "a.y4m"])
def test_pictures_past_the_limit_are_refused(tmp_path, name):
    if name == "a.gif":
        Image.new("P", (2, 2)).save(tmp_path / name)
        data = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(data[:6] + (12000).to_bytes(2, "little") * 2 + data[10:])
    else:
        (tmp_path / name).write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n" + bytes(99))
    with pytest.raises(VideoError, match="above the limit"):
        vh.read_frames(tmp_path / name, 1)


def test_too_many_frames_are_refused_before_any_is_given(tmp_path, monkeypatch):
    path = encode(tmp_path / "a.mkv")
    monkeypatch.setattr(limits, "MAX_FRAMES_PER_VIDEO", 50)
    with pytest.raises(VideoError, match="limit of 50 frames"):
        next(iter_frames(path, Sampling()))
    assert len(vh.read_frames(path, end=2)) == 50
