"""Deep Video Hashing, Table IV: DVH against image hashing methods on CCV.

vhash run configs/dvh_table4.py --data DATA/ccv
"""

import _dvh


def get_config():
    entries = (*_dvh.IMAGE_METHODS, _dvh.DVH)
    return _dvh.experiment("Table IV", (_dvh.CCV,), entries, metrics=_dvh.METRICS)
