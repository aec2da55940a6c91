"""Discriminative Codebook Hashing, Figure 4: precision, recall and PR curves on HMDB51.

    vhash run configs/dch_figure4.py --data DATA/hmdb51

The paper used VGG19. The default here is VGG16; add --set backbone=vgg19 to switch.
"""

import _dch


def get_config():
    return _dch.curves("Figure 4", _dch.HMDB51)
