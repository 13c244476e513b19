"""Fail unless two result folders hold the same tables, with numbers equal to 1e-9."""

import sys
from pathlib import Path

import pandas as pd


def tables(folder):
    return {path.name: pd.read_csv(path, sep="\t") for path in sorted(Path(folder).glob("*.tsv"))}


ours, theirs = map(tables, sys.argv[1:])
if not ours or ours.keys() != theirs.keys():
    sys.exit(f"The folders hold {list(ours)} and {list(theirs)}")
for name, table in ours.items():
    # Relative for p-values, however small; absolute for what may be a rounding error from 0.
    for column in table:
        is_probability = column.endswith(("p_value", "q_value"))
        pd.testing.assert_series_equal(
            table[column],
            theirs[name][column],
            rtol=1e-9,
            atol=0 if is_probability else 1e-9,
            obj=f"{name}, {column}",
        )
    pd.testing.assert_index_equal(table.columns, theirs[name].columns)
print(f"{len(ours)} tables agree")
