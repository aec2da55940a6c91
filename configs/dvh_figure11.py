"""Deep Video Hashing, Figure 11: precision@N curves on JHMDB.

    vhash run configs/dvh_figure11.py --data DATA/jhmdb

JHMDB is read as in the paper: the optical flow of every frame, which is slow on a CPU. For a
quicker look add --set backbone=vgg16 --set frames=16.
"""

import _dvh


def get_config():
    return _dvh.curves("Figure 11", _dvh.JHMDB, "precision", depth=100)
