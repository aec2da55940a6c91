"""Models and codes in formats that need no vhash_jax to read."""

from vhash_jax.export.encoder import stablehlo_encoder
from vhash_jax.export.folder import FORMAT, write

__all__ = ["FORMAT", "stablehlo_encoder", "write"]
