"""The backbones, beside PyTorch and ncnn in float32. The peers run the network alone."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import ncnn
import numpy as np
import torch

import vhash_jax as vh
from benchmarks import _torch_networks
from benchmarks.timing import Row, best_time, data_folder
from vhash_jax import extraction

VIDEOS, FRAMES = 16, 10
rng = np.random.default_rng()


def pictures(count: int) -> np.ndarray:
    return rng.integers(0, 256, (count, 224, 224, 3), np.uint8)


def fastest_frame(embed: Callable[[np.ndarray], object], batches: tuple[int, ...]) -> float:
    """Seconds a frame, at the batch size that suits `embed` best."""
    return min(best_time(lambda n=n: embed(pictures(n)), 3) / n for n in batches)


def torch_vgg16() -> Callable[[np.ndarray], object]:
    network = torch.inference_mode()(_torch_networks.vgg16())
    return lambda pixels: network(torch.from_numpy(pixels).permute(0, 3, 1, 2).float())


def ncnn_vgg16(folder: Path) -> Callable[[np.ndarray], object]:
    """ncnn's text format is a line a layer; its weights follow in one file."""
    layers, inputs = [], 3
    for block in _torch_networks.VGG16_BLOCKS:
        for outputs in block:
            size = 9 * inputs * outputs
            layers.append(("Convolution", f"0={outputs} 1=3 4=1 5=1 6={size} 9=1", size, outputs))
            inputs = outputs
        layers.append(("Pooling", "0=0 1=2 2=2", 0, 0))
    for inputs in (25_088, 4096):
        layers.append(("InnerProduct", f"0=4096 1=1 2={4096 * inputs} 9=1", 4096 * inputs, 4096))
    lines = ["7767517", f"{len(layers) + 1} {len(layers) + 1}", "Input input 0 1 x0"]
    with (folder / "weights").open("wb") as weights:
        for number, (kind, settings, size, outputs) in enumerate(layers):
            lines.append(f"{kind} layer{number} 1 1 x{number} x{number + 1} {settings}")
            if size:  # A zero word marks float32.
                kernel = rng.standard_normal(size, np.float32) * (2 * outputs / size) ** 0.5
                weights.write(bytes(4) + kernel.tobytes() + bytes(4 * outputs))
    (folder / "layers").write_text("\n".join(lines) + "\n")
    network = ncnn.Net()
    network.opt.num_threads = torch.get_num_threads()
    network.opt.use_fp16_storage = network.opt.use_fp16_packed = False
    network.opt.use_fp16_arithmetic = network.opt.use_bf16_storage = False
    assert network.load_param(str(folder / "layers")) == 0
    assert network.load_model(str(folder / "weights")) == 0

    def embed(pixels: np.ndarray) -> None:
        for picture in pixels:
            planes = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32)
            with network.create_extractor() as extractor:
                extractor.input("x0", ncnn.Mat(planes))
                assert extractor.extract(f"x{len(layers)}")[1].w == 4096

    return embed


def vgg16_rows(folder: Path) -> Iterator[Row]:
    real = sorted((data_folder() / "ucf101").rglob("*.*4"))
    videos = list(rng.choice(real, VIDEOS)) if real else vh.video.write_synthetic(folder, 4)
    videos = sorted(set(videos))

    def from_files() -> None:
        extraction.clear_cache()
        vh.extract(videos, "vgg16", frames=FRAMES)

    first = best_time(from_files, 1)
    ours = best_time(from_files, 2) / (len(videos) * FRAMES)
    note = f"first call, {len(videos) * FRAMES} frames: {first:.1f} s"
    job = "VGG16, a frame, video file to features"
    yield Row(job, ours, fastest_frame(torch_vgg16(), (8, 16)), "PyTorch", 3, note)
    yield Row(job, ours, fastest_frame(ncnn_vgg16(folder), (8,)), "ncnn", 1.5)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VHASH_CACHE"] = folder
        yield from vgg16_rows(Path(folder))
        for name in ("dinov2-small", "dinov2-base", "siglip-base"):
            network = vh.backbones.load(name)
            note = f"first call {best_time(lambda n=network: n(pictures(4)), 1):.1f} s"
            peer = fastest_frame(_torch_networks.reference(name), (4, 8))
            yield Row(f"{name}, a frame", fastest_frame(network, (8,)), peer, "PyTorch", 1.3, note)
