"""One file for each signal: how it is measured, fitted, compared with its limit and worded."""
