"""Benchmarks against peers; `python -m benchmarks` runs them."""
