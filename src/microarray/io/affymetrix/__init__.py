"""Affymetrix arrays, from raw scans to expression."""
