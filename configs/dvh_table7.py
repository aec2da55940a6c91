"""Deep Video Hashing, Table VII: the window p and the stride s on CCV.

vhash run configs/dvh_table7.py --data DATA/ccv
"""

import _dvh


def get_config():
    return _dvh.experiment("Table VII", (_dvh.CCV,), _dvh.WINDOWS)
