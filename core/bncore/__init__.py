"""The compiled engine, which takes and returns arrays and does not use MPI, pandas or HDF5."""
