"""The compiled loops. They see codes, floats and node numbers, never names, labels or dataframes."""
