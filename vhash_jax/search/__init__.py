"""Exact ranking by Hamming distance."""

from vhash_jax.search.index import Index as Index
from vhash_jax.search.results import Hits as Hits
from vhash_jax.search.results import Neighbours as Neighbours
