"""Deep Video Hashing, Figure 8: precision-recall curves on CCV.

vhash run configs/dvh_figure8.py --data DATA/ccv
"""

import _dvh


def get_config():
    return _dvh.curves("Figure 8", _dvh.CCV, "pr")
