"""Deep Video Hashing, Table VI: DVH against video hashing methods on CCV.

    vhash run configs/dvh_table6.py --data DATA/ccv --data ccv/sift=SIFT

SIFT holds the histograms that CCV's authors ship. Without it those two rows are not run. With one
histogram a video, VHDT's temporal term has nothing to act on.
"""

from dataclasses import replace

import _dvh


def get_config():
    entries = (
        replace(_dvh.DVH, label="DVH-CNN"),
        replace(_dvh.ITQ, label="ITQ-CNN"),
        _dvh.entry("itq", "ITQ-SIFT", ccv="12.33 14.63 14.52", backbone="sift"),
        _dvh.entry("vhdt", "VHDT-SIFT", ccv="11.40 13.00 15.90", backbone="sift"),
        _dvh.entry("cvc", "CVC-CNN", ccv="27.53 32.16 36.14"),
    )
    return _dvh.experiment("Table VI", (_dvh.CCV,), entries)
