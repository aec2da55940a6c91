"""python launch/extract.py VIDEOS --out=FEATURES --backbone=vgg16 --frames=10"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("extract")
