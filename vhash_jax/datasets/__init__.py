"""What is where, with which label: folders, published data sets, tables and others' arrays."""

from vhash_jax.datasets.annotating import annotate
from vhash_jax.datasets.code_files import CodeSet, read_codes
from vhash_jax.datasets.collection import Collection, load
from vhash_jax.datasets.feature_files import is_feature_source, read_features
from vhash_jax.datasets.tables import read_label_table

__all__ = [
    "CodeSet",
    "Collection",
    "annotate",
    "is_feature_source",
    "load",
    "read_codes",
    "read_features",
    "read_label_table",
]
