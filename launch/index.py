"""python launch/index.py VIDEOS --library=DIR --model=MODEL"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("index")
