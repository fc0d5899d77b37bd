"""What the user gives: a table, the order of its rows, and prior knowledge of its arcs."""
