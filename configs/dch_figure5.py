"""Discriminative Codebook Hashing, Figure 5: precision, recall and PR curves on UCF101.

    vhash run configs/dch_figure5.py --data DATA/ucf101

The paper used VGG19. The default here is VGG16; add --set backbone=vgg19 to switch.
"""

import _dch


def get_config():
    return _dch.curves("Figure 5", _dch.UCF101)
