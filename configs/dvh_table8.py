"""Deep Video Hashing, Table VIII: the window p and the stride s on JHMDB.

    vhash run configs/dvh_table8.py --data DATA/jhmdb

JHMDB is read as in the paper: the optical flow of every frame, which is slow on a CPU. For a
quicker look add --set backbone=vgg16 --set frames=16.
"""

import _dvh


def get_config():
    return _dvh.experiment("Table VIII", (_dvh.JHMDB,), _dvh.WINDOWS)
