"""From a file, or an object in Python, to a data frame whose columns are not yet interpreted."""
