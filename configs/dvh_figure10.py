"""Deep Video Hashing, Figure 10: precision-recall curves on JHMDB.

    vhash run configs/dvh_figure10.py --data DATA/jhmdb

JHMDB is read as in the paper: the optical flow of every frame, which is slow on a CPU. For a
quicker look add --set backbone=vgg16 --set frames=16.
"""

import _dvh


def get_config():
    return _dvh.curves("Figure 10", _dvh.JHMDB, "pr")
