"""The compiled engine: arrays in, arrays out. It knows nothing of MPI, tables' files or the clock."""
