"""python launch/search.py QUERY --library=DIR"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("search")
