"""Islands and what they exchange. Nothing here uses MPI directly, files or the clock."""
