"""Trees as files: Newick, and CDT, GTR and ATR for Java TreeView."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from microarray.clustering.distances import CORRELATIONS
from microarray.clustering.tree import Tree, check_tree
from microarray.core.arrays import Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.matrix import Expression, as_matrix
from microarray.io.replacing import replaced_whole
from microarray.io.text import PathLike
from microarray.io.tsv import guarded, write_lines
from microcore.text_table import number_lines


def write_newick(tree: Tree, path: PathLike) -> None:
    """Write a tree in Newick format. The file is replaced whole or not at all.

    Parameters
    ----------
    tree : Tree
        From `cluster`.
    path : str or Path
    """
    text = check_tree(tree).newick() + "\n"
    with replaced_whole([Path(path)]) as (draft,):
        draft.write_bytes(text.encode())


def write_treeview(
    X: Expression, path: PathLike, *, genes: Tree | None = None, samples: Tree | None = None
) -> list[Path]:
    """Write values and their trees for Java TreeView. Files are replaced whole or not at all.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        TreeView's colours are centred on 0, so pass log ratios or centred genes. A Dataset's
        symbols and descriptions become the genes' names.
    path : str or Path
        Ending in ``.cdt``. The trees go beside it, as ``.gtr`` and ``.atr``.
    genes, samples : Tree, optional
        From `cluster`. Without a tree, the order of `X` is kept.

    Returns
    -------
    list of Path
        The files that were written.
    """
    path = Path(path)
    if path.suffix != ".cdt":
        raise InputError(f"End the name {path.name!r} with .cdt, which TreeView looks for.")
    files = {path: _table(X, genes, samples)}
    for tree, ending, prefix in (genes, ".gtr", "GENE"), (samples, ".atr", "ARRY"):
        if tree is not None:
            files[path.with_suffix(ending)] = _nodes(tree, prefix)
    with replaced_whole(list(files)) as drafts:
        for draft, rows in zip(drafts, files.values(), strict=True):
            write_lines(draft, map("\t".join, rows))
    return list(files)


def _table(X: Expression, genes: Tree | None, samples: Tree | None) -> Iterator[list[str]]:
    matrix = as_matrix(X)
    rows, columns = _order(genes, matrix.genes, "genes"), _order(samples, matrix.samples, "samples")
    titles = ["GID"] * (genes is not None) + ["UNIQID", "NAME", "GWEIGHT"]
    blanks = [""] * (len(titles) - 1)
    yield [*titles, *_texts(matrix.samples[columns])]
    if samples is not None:
        yield ["AID", *blanks, *(f"ARRY{leaf}X" for leaf in samples.order)]
    yield ["EWEIGHT", *blanks, *["1"] * len(columns)]
    ids, names = _texts(matrix.genes), _texts(_descriptions(X, matrix.genes))
    for place, gene in enumerate(rows):
        values = number_lines(matrix.values[columns, gene][None], "\t", "", 7)[0]
        node = [] if genes is None else [f"GENE{genes.order[place]}X"]
        yield [*node, ids[gene], names[gene], "1", values]


def _nodes(tree: Tree, prefix: str) -> Iterator[list[str]]:
    """TreeView draws by similarity: 1 − distance, with the root at 0 unless it is a correlation."""
    n = len(tree.names)
    unit = 1.0 if tree.metric in CORRELATIONS else tree.linkage[-1, 2] or 1.0
    ids = [f"{prefix}{leaf}X" for leaf in range(n)] + [f"NODE{step}X" for step in range(1, n)]
    for node, (left, right, height, _) in enumerate(tree.linkage.tolist(), n):
        yield [ids[node], ids[int(left)], ids[int(right)], f"{1 - height / unit:.9f}"]


def _order(tree: Tree | None, names: pd.Index, of: str) -> Ints:
    return np.arange(len(names)) if tree is None else check_tree(tree).order_in(names, of)


def _descriptions(X: Expression, genes: pd.Index) -> Iterable[object]:
    if not isinstance(X, Dataset):
        return genes
    known = X.genes.filter(["symbol", "description"]).to_numpy(object)
    texts = (" ".join(str(cell) for cell in cells if not pd.isna(cell)) for cells in known)
    return (text or gene for text, gene in zip(texts, genes, strict=True))


def _texts(cells: Iterable[object]) -> list[str]:
    """On one line, and with no double quote: TreeView would read on to the next one."""
    return [guarded(" ".join(str(cell).replace('"', "'").split())) for cell in cells]
