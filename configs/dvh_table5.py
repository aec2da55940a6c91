"""Deep Video Hashing, Table V: DVH against image hashing methods on JHMDB.

    vhash run configs/dvh_table5.py --data DATA/jhmdb

JHMDB is read as in the paper: the optical flow of every frame, which is slow on a CPU. For a
quicker look add --set backbone=vgg16 --set frames=16.
"""

import _dvh


def get_config():
    entries = (*_dvh.IMAGE_METHODS, _dvh.DVH)
    return _dvh.experiment("Table V", (_dvh.JHMDB,), entries, metrics=_dvh.METRICS)
