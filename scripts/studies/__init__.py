"""Measurements of the search, of its scale and of its kernels."""
