"""Which genes differ? A file for each method.

`findings` has the rule for what a result lists, and `gene_tests` all that a new simple test needs.
"""
