"""Discriminative Codebook Hashing, Figure 3: precision, recall and PR curves on CC_WEB_VIDEO.

    vhash run configs/dch_figure3.py --data DATA/cc_web_video

The paper used VGG19. The default here is VGG16; add --set backbone=vgg19 to switch.
"""

import _dch


def get_config():
    return _dch.curves("Figure 3", _dch.CC_WEB_VIDEO)
