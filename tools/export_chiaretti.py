"""Write the bundled part of the ALL study. Run from the repository's root:

python tools/export_chiaretti.py $MICROARRAY_DATA/data/chiaretti
"""

import sys
from pathlib import Path

import pandas as pd

source, target = Path(sys.argv[1]), Path("src/microarray/datasets/chiaretti_data")
values = pd.read_csv(source / "expression.tsv.gz", sep="\t", index_col=0)
sheet = pd.read_csv(source / "samples.tsv", sep="\t", dtype={"sample": str}).set_index("sample")
symbols = pd.read_csv(source / "platform.tsv", sep="\t", index_col=0)["symbol"].dropna()

# The first of each kind in the file: no sample and no probe is chosen for its result.
wanted = {("B", "BCR/ABL"): 10, ("B", "NEG"): 10, ("B", "ALL1/AF4"): 10, ("T", "NEG"): 20}
kinds = sheet.groupby(["class", "molecular"])
chosen = pd.concat([kinds.get_group(kind).head(n) for kind, n in wanted.items()])
fusions = " with " + sheet["molecular"].replace("NEG", "no fusion")
sheet["subtype"] = sheet["class"] + fusions.where(sheet["class"] == "B", "")
sheet = sheet.loc[sheet.index.isin(chosen.index), ["class", "subtype", "sex", "age"]]

brightest_first = values.loc[symbols.index].mean(axis=1).sort_values(ascending=False, kind="stable")
probes = symbols[brightest_first.index].drop_duplicates().sort_index()
table = values.loc[probes.index, sheet.index].round(2)
table.insert(0, "symbol", probes)

packing = {"method": "gzip", "mtime": 0}
table.to_csv(target / "expression.tsv.gz", sep="\t", index_label="gene", compression=packing)
sheet.astype({"age": "Int64"}).to_csv(target / "samples.tsv", sep="\t", na_rep="NA")
