"""The rows of `bench_everything.py`, one module for each area.

Where no Python library does the job, the peer is what a careful user would write in NumPy: the
core of the job and no more. Matrices are samples × genes, and NaN is missing.
"""
