"""The functions that users call. They check their options, for the shell and Python alike."""
