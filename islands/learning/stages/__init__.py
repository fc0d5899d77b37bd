"""What is done to a problem before its search. `stage.py` has the interface."""
