"""Write the bundled table of human genes, from Debian's r-bioc-org.hs.eg.db. Run from the root."""

import sqlite3
from pathlib import Path

import pandas as pd

SOURCE = "/usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite"
TARGET = Path("src/microarray/core/human_genes/genes.tsv.gz")

database = sqlite3.connect(f"file:{SOURCE}?mode=ro", uri=True)
genes = pd.read_sql(
    """select _id, symbol, gene_id as entrez from genes join gene_info using (_id)
    join genetype using (_id) where gene_type != 'biological-region' order by _id""",
    database,
    index_col="_id",
)


def unambiguous(table, column):
    """Each gene's names of this kind that no other gene has, in any letter case."""
    names = pd.read_sql(f"select _id, upper({column}) as name from {table}", database)
    names = names[names["_id"].isin(genes.index)].drop_duplicates().sort_values("name")
    names = names.drop_duplicates("name", keep=False)
    is_usable = ~names["name"].isin(genes["symbol"].str.upper()) & names["name"].str.match(
        r"(?=.*[A-Z])[\w.@/-]+$"
    )
    return names[is_usable].groupby("_id")["name"].agg(" ".join)


genes["ensembl"] = unambiguous("ensembl", "ensembl_id")
genes["former_symbols"] = unambiguous("alias", "alias_symbol")
genes.to_csv(TARGET, sep="\t", index=False, compression={"method": "gzip", "mtime": 0})
