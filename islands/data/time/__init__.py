"""Rows that are not independent: time series, panels and clusters.

`arrangement.py` is the entry. It reads a table, and decides between lags and a penalty factor.

`clock.py` reads the time column, and `timeline.py` puts the rows in order.
`lag_choice.py` chooses the number of lags, and `unrolling.py` adds the lagged copies.
`dependence.py` estimates the penalty factor, and `sorting.py` removes what mere sorting adds to it.
`screening.py` has the quick linear regressions on which those choices rest.

The search knows nothing of time. To it, a lagged copy is an exogenous column.
"""
