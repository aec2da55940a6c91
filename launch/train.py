"""python launch/train.py FEATURES --out=MODEL --method=dch --bits=64"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("train")
