"""The problem that a run solves, the tasks that solve it, and the record of what they find."""
