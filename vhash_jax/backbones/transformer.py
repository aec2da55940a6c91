"""The pre-norm transformer encoder that DINOv2 and both towers of SigLIP share."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from vhash_jax.backbones.weights import Tensors

DEPTH = 12
_HEAD_WIDTH = 64


def attend(queries: jax.Array, keys: jax.Array, values: jax.Array) -> jax.Array:
    """Multi-head attention over [n, tokens, width]."""

    def heads(x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:2], -1, _HEAD_WIDTH).swapaxes(1, 2)

    logits = heads(queries * _HEAD_WIDTH**-0.5) @ heads(keys).swapaxes(2, 3)
    weights = jnp.exp(logits - logits.max(axis=-1, keepdims=True))
    # Dividing afterwards touches a head's width for each token, not every pair of tokens.
    mixed = (weights @ heads(values)) / weights.sum(axis=-1, keepdims=True)
    return mixed.swapaxes(1, 2).reshape(queries.shape)


class FeedForward(nn.Module):
    """x + MLP(norm(x))."""

    tanh_gelu: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        y = nn.Dense(4 * x.shape[-1], name="expand")(nn.LayerNorm(name="norm")(x))
        y = nn.gelu(y) if self.tanh_gelu else y * (1 + jax.lax.erf(y * 0.5**0.5)) / 2
        return x + nn.Dense(x.shape[-1], name="contract")(y)


class Block(nn.Module):
    tanh_gelu: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        projected = nn.Dense(3 * width, name="qkv")(nn.LayerNorm(name="norm")(x))
        x = x + nn.Dense(width, name="out")(attend(*jnp.split(projected, 3, axis=-1)))
        return FeedForward(self.tanh_gelu, name="mlp")(x)


class Encoder(nn.Module):
    """Embedded tokens [n, tokens, width] -> normalised tokens of the same shape."""

    tanh_gelu: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = x + self.param("positions", nn.initializers.zeros, x.shape[1:])
        for layer in range(DEPTH):
            x = Block(self.tanh_gelu, name=f"block{layer}")(x)
        return nn.LayerNorm(name="norm")(x)


def patches(x: jax.Array, size: int) -> jax.Array:
    """Pictures [n, side, side, 3] as rows of patches [n, patches, size * size * 3]."""
    count, across = x.shape[0], x.shape[1] // size
    x = x.reshape(count, across, size, across, size * 3).swapaxes(2, 3)
    return x.reshape(count, across * across, size * size * 3)


def patch_embedding(tensors: Tensors, prefix: str) -> dict[str, np.ndarray]:
    """PyTorch's strided convolution as the params of an `nn.Dense` over `patches`."""
    kernel = tensors(f"{prefix}.weight")
    return {
        "kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)),
        "bias": tensors(f"{prefix}.bias"),
    }
