"""From a data frame to a `Dataset` of variables, and new rows by a known schema."""
