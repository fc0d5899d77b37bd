"""Read and write graphs and networks as files, and convert them for other libraries."""
