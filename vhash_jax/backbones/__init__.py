"""Frozen networks that turn pictures into features."""

from vhash_jax.backbones.backbone import Backbone as Backbone
from vhash_jax.backbones.registry import load as load
from vhash_jax.backbones.registry import names as names
