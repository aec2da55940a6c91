"""Frames look as a player shows them."""

import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from video.clips import HEIGHT, WIDTH, colour_error, encode, numbers, picture

import vhash_jax as vh
from vhash_jax.video import Sampling, flow_picture, iter_frames, probe, read_image, write_video

TURNS = [(degrees, mirrored) for degrees in (0, 90, 180, 270) for mirrored in (False, True)]
# The weights of red and blue in brightness, by H.273's number for the matrix.
MATRICES = {1: (0.2126, 0.0722), 5: (0.299, 0.114), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


def turned(path, degrees, mirrored):
    """Stored so that turning it anticlockwise, then mirroring it, sets it upright."""

    def draw(number):
        upright = picture(number)
        return np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90).copy()

    def prepare(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    return encode(path, range(4), draw=draw, prepare=prepare)


def tagged(path, to_signal, matrix, full=False, bits=8, **tags):
    """RGB made into YUV here, by the standards' formulas."""
    red, blue = MATRICES[matrix]
    pix_fmt = "yuv444p" if bits == 8 else "yuv444p10le"

    def draw(number):
        rgb = to_signal(picture(number) / 255)
        y = rgb @ (red, 1 - red - blue, blue)
        u, v = (rgb[..., 2] - y) / (2 - 2 * blue), (rgb[..., 0] - y) / (2 - 2 * red)
        black, luma, chroma = (0, 255, 255) if full else (16, 219, 224)
        planes = np.stack([black + luma * y, 128 + chroma * u, 128 + chroma * v]) * 2 ** (bits - 8)
        frame = av.VideoFrame(WIDTH, HEIGHT, pix_fmt)
        for plane, values in zip(frame.planes, planes.round(), strict=True):
            rows = np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(HEIGHT, -1)
            rows[:, :WIDTH] = values
        return frame

    def prepare(stream):
        for name, value in {"colorspace": matrix, "color_range": 1 + full, **tags}.items():
            setattr(stream.codec_context, name, value)

    return encode(path, range(2), options={"qp": "4"}, draw=draw, pix_fmt=pix_fmt, prepare=prepare)


@pytest.mark.parametrize(("degrees", "mirrored"), TURNS)
def test_every_turn_and_mirror_comes_out_upright(tmp_path, degrees, mirrored):
    path = turned(tmp_path / "a.mp4", degrees, mirrored)
    clip = vh.read_frames(path)
    assert clip.pixels.shape == (4, HEIGHT, WIDTH, 3)
    assert numbers(clip.pixels) == [0, 1, 2, 3]
    assert colour_error(clip.pixels[0]) < 10
    assert (probe(path).width, probe(path).height) == (WIDTH, HEIGHT)


@pytest.mark.slow
@pytest.mark.parametrize(("degrees", "mirrored"), TURNS)
def test_turns_agree_with_the_ffmpeg_program(tmp_path, degrees, mirrored):
    path, still = turned(tmp_path / "a.mp4", degrees, mirrored), tmp_path / "a.png"
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-frames:v", "1", still], check=True)
    assert np.abs(vh.read_frames(path).pixels[0] - read_image(still).astype(int)).mean() < 3


def test_pixels_are_made_square_before_turning(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    def draw(number):
        return np.rot90(picture(number, height=HEIGHT // 2), -1).copy()

    clip = vh.read_frames(encode(tmp_path / "a.mp4", range(3), draw=draw, prepare=prepare))
    assert clip.pixels.shape == (3, HEIGHT, WIDTH, 3)
    assert numbers(clip.pixels) == [0, 1, 2]


def test_size_may_change(tmp_path):
    small = encode(tmp_path / "small.ts", range(10))
    large = encode(tmp_path / "large.ts", range(10, 20), draw=lambda n: picture(n, 192, 128))
    (path := tmp_path / "a.ts").write_bytes(small.read_bytes() + large.read_bytes())
    frames = list(iter_frames(path, Sampling(), following=True))
    assert [frame.pixels.shape[1] for frame in frames] == [96] * 10 + [192] * 10
    assert all(frame.following.shape == frame.pixels.shape for frame in frames)
    assert numbers(vh.read_frames(path).pixels) == list(range(20))


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize(("full", "bits"), [(False, 8), (True, 8), (False, 10), (True, 10)])
def test_colour_follows_the_matrix_and_range(tmp_path, matrix, full, bits):
    path = tagged(tmp_path / "a.mkv", lambda rgb: rgb, matrix, full, bits)
    for short_side in (None, 48):
        assert colour_error(vh.read_frames(path, 1, short_side=short_side).pixels[0]) <= 3


def _nits(rgb):
    """Standard-range RGB as BT.2020 light, with white at the 203 nits of BT.2408."""
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    return 203 * rgb**2.4 @ np.transpose(to_2020)


def _pq(rgb):
    power = (_nits(rgb) / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def _hlg(rgb):
    shown = _nits(rgb) / 1000
    scene = shown * (shown @ (0.2627, 0.6780, 0.0593))[..., None] ** (-0.2 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


@pytest.mark.slow
@pytest.mark.parametrize(("curve", "transfer"), [(_pq, 16), (_hlg, 18)])
def test_hdr_is_tone_mapped(tmp_path, curve, transfer):
    path = tagged(tmp_path / "a.mkv", curve, 9, bits=10, color_trc=transfer, color_primaries=9)
    with av.open(path) as container:
        assert colour_error(next(container.decode(video=0)).to_ndarray(format="rgb24")) > 40
    assert colour_error(vh.read_frames(path, 1).pixels[0]) <= 30


def test_short_side_only_shrinks(tmp_path):
    path = turned(tmp_path / "a.mp4", 90, False)
    assert vh.read_frames(path, 1, short_side=32).pixels.shape == (1, 32, 48, 3)
    assert vh.read_frames(path, 1, short_side=256).pixels.shape == (1, HEIGHT, WIDTH, 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.MKV", "a.avi"])
@pytest.mark.parametrize("size", [(96, 64), (97, 65)])
def test_written_videos_read_back(tmp_path, name, size):
    write_video(tmp_path / name, (picture(number, *size) for number in range(10)), fps=5)
    clip, info = vh.read_frames(tmp_path / name), probe(tmp_path / name)
    assert numbers(clip.pixels) == list(range(10))
    assert colour_error(clip.pixels[0]) < 10
    assert (info.width, info.height, info.codec) == (*size, "h264")
    assert (info.duration, info.fps) == pytest.approx((2, 5))


@pytest.mark.parametrize("frames", [[], [picture(0), picture(1, 48, 32)], [picture(0) / 255]])
def test_a_failed_write_leaves_no_file(tmp_path, frames):
    with pytest.raises(vh.Error, match="rames"):
        write_video(tmp_path / "a.mp4", frames)
    assert not list(tmp_path.iterdir())


def test_images_are_upright_rgb(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    Image.fromarray(np.rot90(picture(5))).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert numbers([read_image(tmp_path / "a.jpg")]) == [5]
    Image.fromarray(np.full((4, 6), 0x4000, np.uint16)).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(read_image(tmp_path / "deep.png"), np.full((4, 6, 3), 0x40))


def test_bad_images_are_refused(tmp_path):
    Image.fromarray(picture(0)).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:200])
    (tmp_path / "text.png").write_text("hello")
    Image.new("1", (9000, 8000)).save(tmp_path / "huge.png")
    causes = {"cut": "truncated", "text": "not a picture", "huge": "limit", "absent": "No such"}
    for name, cause in causes.items():
        with pytest.raises(vh.Error, match=f"{name}.png: .*{cause}"):
            read_image(tmp_path / f"{name}.png")


@pytest.mark.parametrize("zoom", [1, 2])
def test_flow_shows_the_motion_whatever_the_resolution(zoom):
    pytest.importorskip("cv2")
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8))
    first = np.array(noise.resize((320 * zoom, 240 * zoom), Image.Resampling.BICUBIC))
    flow = flow_picture(first, np.roll(first, (-3 * zoom, 4 * zoom), axis=(0, 1)))
    assert (flow.shape, flow.dtype) == (first.shape, np.uint8)
    expected = [128 + 16 * 4, 128 - 16 * 3, 16 * 5]
    np.testing.assert_allclose(np.median(flow, axis=(0, 1)), expected, atol=2)


@pytest.mark.parametrize("size", [(1, 1), (4, 700), (700, 4), (64, 96)])
def test_still_frames_of_any_size_have_no_flow(size):
    pytest.importorskip("cv2")
    black = np.zeros((*size, 3), np.uint8)
    assert (flow_picture(black, black) == (128, 128, 0)).all()
