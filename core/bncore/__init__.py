"""The compiled engine: arrays in, arrays out. It knows nothing of MPI, pandas or HDF5."""
