"""How the optimisers make new graphs from old ones."""
