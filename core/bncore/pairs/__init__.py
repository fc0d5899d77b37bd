"""The kernels of the pair scan, which looks for two parents that are informative only together."""
