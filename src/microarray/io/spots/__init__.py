"""Spotted and Agilent arrays: the output of Feature Extraction, GenePix and Spot."""
