"""python launch/export.py MODEL --out=DIR"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("export")
