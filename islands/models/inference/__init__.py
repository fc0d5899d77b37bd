"""One variable given the cells of each row that are known."""
