from vhash_jax.cli.main import main

main()
