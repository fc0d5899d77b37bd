"""Benchmarks and experiments. Run each as `python -m scripts.NAME` from the project's root."""
