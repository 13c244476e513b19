"""Which genes differ? A file for each method, with its parts beside it under its name.

`findings` has the rule for what a result lists, `method_choice` the rule for which inference a
design gets, and `gene_tests` all that a new simple test needs.
"""
