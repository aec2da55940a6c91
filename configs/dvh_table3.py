"""Deep Video Hashing, Table III: DVH's fusions against the deep baselines on JHMDB.

    vhash run configs/dvh_table3.py --data DATA/jhmdb

JHMDB is read as in the paper: the optical flow of every frame, which is slow on a CPU. For a
quicker look add --set backbone=vgg16 --set frames=16.
"""

import _dvh


def get_config():
    entries = (*_dvh.DEEP_BASELINES, *_dvh.FUSIONS)
    return _dvh.experiment("Table III", (_dvh.JHMDB,), entries, metrics=_dvh.METRICS)
