"""The variation operators, by which the optimisers make new graphs from old ones."""
