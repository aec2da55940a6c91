"""Deep Video Hashing, Figure 9: precision@N curves on CCV.

vhash run configs/dvh_figure9.py --data DATA/ccv
"""

import _dvh


def get_config():
    return _dvh.curves("Figure 9", _dvh.CCV, "precision", depth=1000)
