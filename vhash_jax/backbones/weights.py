"""Finding and reading pretrained weights."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors

from vhash_jax import storage
from vhash_jax.errors import Error

WEIGHTS_FILE = "model.safetensors"

Tensors = Callable[[str], np.ndarray]


def named_folder(name: str, weights: storage.PathLike | None) -> Path | None:
    """The folder that the user named for this backbone, if any."""
    weights = weights or os.environ.get("VHASH_WEIGHTS")
    if not weights:
        return None
    folder = Path(weights).resolve()
    if folder.name == WEIGHTS_FILE:
        return folder.parent
    return folder / name if (folder / name).is_dir() else folder


def locate(repository: str, folder: Path | None, filename: str = WEIGHTS_FILE) -> Path:
    """A file of a model: from `folder`, else downloaded once into Hugging Face's cache."""
    if folder is not None:
        if not (folder / filename).is_file():
            raise Error(f"There is no {filename} in {folder}; it comes from {_page(repository)}.")
        return folder / filename
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # The hub client's errors have no common base.
        raise Error(
            f"Cannot download {filename} from {_page(repository)} ({type(error).__name__}). "
            "Check the network, or put the file in a folder and name it with --weights."
        ) from error


@contextmanager
def open_tensors(path: Path, name: str) -> Iterator[Tensors]:
    """A function that reads one float32 tensor of a safetensors file by its key."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield lambda key: file.get_tensor(key).astype(np.float32, copy=False)
    except (safetensors.SafetensorError, OSError, TypeError, ValueError) as error:
        raise Error(f"{path} does not hold the weights of {name}: {error}") from error


def dense(tensors: Tensors, *prefixes: str) -> dict[str, np.ndarray]:
    """PyTorch's Linear layers, side by side, as the params of one `nn.Dense`."""
    return {
        "kernel": np.concatenate([tensors(f"{prefix}.weight") for prefix in prefixes]).T,
        "bias": np.concatenate([tensors(f"{prefix}.bias") for prefix in prefixes]),
    }


def layer_norm(tensors: Tensors, prefix: str) -> dict[str, np.ndarray]:
    return {"scale": tensors(f"{prefix}.weight"), "bias": tensors(f"{prefix}.bias")}


def _page(repository: str) -> str:
    return f"https://huggingface.co/{repository}"
