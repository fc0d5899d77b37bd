"""One island: an optimiser, its local search and its cache. No MPI, files or clock."""
