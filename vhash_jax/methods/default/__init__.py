"""The default method. docs/default-method.md explains its design."""

from vhash_jax.methods.default.method import Default as Default
