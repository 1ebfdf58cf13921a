"""mirrorjax beside the JAX that a capable user would write. Run `python -m benchmarks`."""
