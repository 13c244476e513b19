"""Preparing values for analysis: logarithms, normalisation, filters and imputation."""
