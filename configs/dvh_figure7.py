"""Deep Video Hashing, Figure 7: retrieval time of DVH and the deep baselines.

    vhash run configs/dvh_figure7.py --data ccv=DATA/ccv --data jhmdb=DATA/jhmdb

The paper compares every pair of two videos' codes, so its times grow with the square of the codes
a video. Here equation 14 is one dot product a pair of videos, and the gap all but closes; the
second plot shows what caused it.
"""

import _dvh

from vhash_jax.evaluation import Plot


def get_config():
    return _dvh.experiment(
        "Figure 7",
        (_dvh.CCV, _dvh.JHMDB),
        (*_dvh.DEEP_BASELINES, *_dvh.FUSIONS),
        metrics=("retrieval_seconds", "codes_per_video"),
        plots=(Plot("bars", "retrieval_seconds"), Plot("bars", "codes_per_video")),
    )
