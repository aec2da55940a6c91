"""Deep Video Hashing, Table II: DVH's fusions against the deep baselines on CCV.

vhash run configs/dvh_table2.py --data DATA/ccv
"""

import _dvh


def get_config():
    entries = (*_dvh.DEEP_BASELINES, *_dvh.FUSIONS)
    return _dvh.experiment("Table II", (_dvh.CCV,), entries, metrics=_dvh.METRICS)
