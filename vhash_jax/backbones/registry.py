"""The backbones by name."""

import functools
from pathlib import Path

from vhash_jax import storage
from vhash_jax.backbones import dinov2, siglip, thumbnail, vgg
from vhash_jax.backbones.backbone import Backbone
from vhash_jax.backbones.weights import named_folder
from vhash_jax.errors import Error

_DESIGNS = {
    design.name: design
    for design in (
        vgg.design(16),
        vgg.design(19),
        dinov2.design("small", width=384),
        dinov2.design("base", width=768),
        siglip.DESIGN,
        thumbnail.DESIGN,
    )
}


def names() -> list[str]:
    return list(_DESIGNS)


def load(name: str, weights: storage.PathLike | None = None) -> Backbone:
    """A backbone, with weights from huggingface.co or from the folder `weights`.

    The folder holds model.safetensors, or a subfolder with it for each backbone's name.
    VHASH_WEIGHTS names such a folder for every call. Weights are read on first use.
    """
    if name not in _DESIGNS:
        raise Error(f"There is no backbone {name!r}. Choose from: {', '.join(_DESIGNS)}.")
    return _shared(name, named_folder(name, weights))


@functools.lru_cache(maxsize=3)
def _shared(name: str, folder: Path | None) -> Backbone:
    return Backbone(_DESIGNS[name], folder)
