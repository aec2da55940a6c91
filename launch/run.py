"""python launch/run.py configs/dvh_table5.py --data=DATA/jhmdb"""

from vhash_jax.cli.main import launch

if __name__ == "__main__":
    launch("run")
