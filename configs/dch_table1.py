"""Discriminative Codebook Hashing, Table 1: mAP on three data sets.

    vhash run configs/dch_table1.py --data cc_web_video=DATA/cc_web_video \\
        --data hmdb51=DATA/hmdb51 --data ucf101=DATA/ucf101

Data sets that are left out are not run.
The paper used VGG19. The default here is VGG16; add --set backbone=vgg19 to switch.
"""

import _dch


def get_config():
    return _dch.experiment("Table 1")
