"""Write the bundled part of the ALL study, from Debian's r-bioc-all and r-bioc-annotate.

Run from the repository's root, after export_human_genes.py.
"""

import io
import subprocess
from pathlib import Path

import pandas as pd

TARGET = Path("src/microarray/datasets/chiaretti_data")
GENES = "src/microarray/core/human_genes/genes.tsv.gz"
SETUP = 'library(Biobase); data(ALL, package = "ALL"); data(hgu95All, package = "annotate")'


def from_r(table):
    script = f"{SETUP}; write.csv({table})"
    printed = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout
    return pd.read_csv(io.BytesIO(printed), dtype={"Unnamed: 0": str}).set_index("Unnamed: 0")


values, sheet = from_r("exprs(ALL)"), from_r("pData(ALL)").rename_axis("sample")
entrez = from_r("unlist(as.list(hgu95All))")["x"].dropna().astype(int)
symbols = entrez.map(pd.read_csv(GENES, sep="\t", index_col="entrez")["symbol"]).dropna()
symbols = symbols[symbols.index.isin(values.index)].sort_index()

# The first of each kind in the file: no sample and no probe is chosen for its result.
wanted = {("B", "BCR/ABL"): 10, ("B", "NEG"): 10, ("B", "ALL1/AF4"): 10, ("T", "NEG"): 20}
sheet["class"] = sheet["BT"].str[0]
kinds = sheet.groupby(["class", "mol.biol"])
chosen = pd.concat([kinds.get_group(kind).head(n) for kind, n in wanted.items()])
fusions = " with " + sheet["mol.biol"].replace("NEG", "no fusion")
sheet["subtype"] = sheet["class"] + fusions.where(sheet["class"] == "B", "")
sheet = sheet.loc[sheet.index.isin(chosen.index), ["class", "subtype", "sex", "age"]]

brightest_first = values.loc[symbols.index].mean(axis=1).sort_values(ascending=False, kind="stable")
probes = symbols[brightest_first.index].drop_duplicates().sort_index()
table = values.loc[probes.index, sheet.index].round(2)
table.insert(0, "symbol", probes)

packing = {"method": "gzip", "mtime": 0}
table.to_csv(TARGET / "expression.tsv.gz", sep="\t", index_label="gene", compression=packing)
sheet.astype({"age": "Int64"}).to_csv(TARGET / "samples.tsv", sep="\t", na_rep="NA")
