"""Have the kernels of a job compiled before its clock starts."""
