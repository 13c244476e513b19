"""Write GO's biological processes, from Debian's r-bioc-go.db and r-bioc-org.hs.eg.db.

Run from the repository's root.
"""

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd

LIBRARY = "/usr/lib/R/site-library"
TARGET = Path("src/microarray/enrichment/go_data/biological_processes.npz")
SIZES = 5, 2000


def query(package, sql):
    path = f"{LIBRARY}/{package}.db/extdata/{package}.sqlite"
    return pd.read_sql(sql, sqlite3.connect(f"file:{path}?mode=ro", uri=True))


def as_bytes(lines):
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


# go_bp_all also has the genes of each term's descendants.
pairs = query(
    "org.Hs.eg", "select distinct go_id, symbol from go_bp_all join gene_info using (_id)"
)
pairs = pairs[pairs.groupby("go_id")["symbol"].transform("size").between(*SIZES)]
terms = query("GO", "select go_id, term from go_term").set_index("go_id")["term"]
genes = (
    pairs["symbol"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
)
pairs = pairs.assign(place=genes.get_indexer(pairs["symbol"])).sort_values(["go_id", "place"])
sizes = pairs.groupby("go_id").size()
assert terms[sizes.index].is_unique
assert len(genes) < 2**16

np.savez_compressed(
    TARGET,
    ids=as_bytes(sizes.index),
    names=as_bytes(terms[sizes.index]),
    genes=as_bytes(genes),
    sizes=sizes.to_numpy(np.uint16),
    # Steps from one gene's place to the next, modulo 2¹⁶, are small and so pack well.
    steps=np.diff(pairs["place"], prepend=0).astype(np.uint16),
)
print(f"{len(sizes):,} sets of {len(genes):,} genes")
