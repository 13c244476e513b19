"""A table of genes by samples: its rows, its numbers, its header and its columns."""
