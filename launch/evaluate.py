"""python launch/evaluate.py DATA --method=dvh --protocol=dvh-jhmdb"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("evaluate")
