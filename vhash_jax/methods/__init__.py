"""Hashing methods. Each is a frozen dataclass of settings whose `fit` gives a `Hasher`.

Importing a method's module registers it, so none may import a heavy library at its top.
"""

from vhash_jax.methods.itq import ITQ as ITQ
from vhash_jax.methods.method import FrameMethod as FrameMethod
from vhash_jax.methods.method import Method as Method
from vhash_jax.methods.method import VideoMethod as VideoMethod
from vhash_jax.methods.method import WindowMethod as WindowMethod
from vhash_jax.methods.registry import get as get
from vhash_jax.methods.registry import names as names
from vhash_jax.methods.registry import register as register
