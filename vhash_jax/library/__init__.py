"""A stored collection of videos: similar ones, duplicates, and where a clip comes from."""

from vhash_jax.library.description import describe, is_library
from vhash_jax.library.indexing import Summary
from vhash_jax.library.library import Library
from vhash_jax.library.records import Video
from vhash_jax.library.results import Group, Groups, Hit, Results

__all__ = [
    "Group",
    "Groups",
    "Hit",
    "Library",
    "Results",
    "Summary",
    "Video",
    "describe",
    "is_library",
]
