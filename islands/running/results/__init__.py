"""The result files of a run, and the figures behind them."""
