"""Reading and writing."""

from functools import cache

import pandas as pd

import microarray as ma

from .study import PANDAS, Row


@cache
def gmt_in(folder):
    lines = ("\t".join([name, "na", *genes]) for name, genes in ma.read_gene_sets("go").items())
    (folder / "go.gmt").write_text("\n".join(lines), "utf-8")
    return folder / "go.gmt"


def gene_sets(d):
    with gmt_in(d.folder).open(encoding="utf-8") as lines:
        rows = (line.rstrip("\n").split("\t") for line in lines)
        return {cells[0]: list(dict.fromkeys(cells[2:])) for cells in rows}


# fmt: off
ROWS = [
    Row("read", lambda d: ma.read(d.file), PANDAS,
        lambda d: pd.read_csv(d.file, sep="\t", index_col=0), before=lambda d: d.file),
    Row("write", lambda d: ma.write(d.data, d.folder / "out.tsv"), PANDAS,
        lambda d: d.X.T[: d.n_genes // 20].to_csv(d.folder / "peer.tsv", sep="\t"), 1 / 20),
    Row("read_gene_sets", lambda d: ma.read_gene_sets(gmt_in(d.folder)), "Python", gene_sets,
        before=lambda d: gmt_in(d.folder), is_timed=lambda d: (d.n, d.kind) == (128, "plain")),
]
# fmt: on
