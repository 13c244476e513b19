"""A tree with names: its leaf order, its cuts and its Newick text. Nothing here recurses."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from microarray.clustering.distances import METRICS, Distances
from microarray.clustering.hierarchical import agglomerate, check_method
from microarray.clustering.items import as_items
from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress
from microarray.core.results import Result

_PLAIN_LABEL = re.compile(r"[A-Za-z0-9.\-]+")


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Result):
    """A hierarchical clustering of samples or genes.

    Attributes
    ----------
    linkage : ndarray of shape (n − 1, 4)
        The merges, in SciPy's format.
    names : Index
        The samples or genes, in the order of the input.
    of, method, metric : str
        What was clustered, and how.
    undefined : Index
        Those that were constant or shared too few values with another.
    """

    linkage: Floats
    names: pd.Index
    of: str
    method: str
    metric: str
    undefined: pd.Index

    @cached_property
    def order(self) -> Ints:
        """The leaves from left to right, as positions in `names`."""
        return np.argsort(leftmost_places(self.linkage)[: len(self.names)])

    @property
    def leaves(self) -> pd.Index:
        """The leaves' names from left to right."""
        return self.names[self.order]

    def order_in(self, names: pd.Index, of: str) -> Ints:
        """The leaves from left to right, as positions in a matrix's samples or genes."""
        if self.of != of or len(names) != len(self.names):
            raise InputError(
                f"X has {len(names):,} {of}, but the tree has {len(self.names):,} {self.of}."
            )
        if self.names.equals(names):
            return self.order
        if len(absent := names.difference(self.names, sort=False)):
            raise InputError(f"The tree of the {of} lacks {listed(absent)}.")
        if names.has_duplicates:
            raise InputError(f"Names repeat, so X must have the {of} in the order of the tree's.")
        return names.get_indexer(self.leaves)

    def cut(self, k: int | None = None, *, height: float | None = None) -> pd.Series:
        """Each leaf's cluster, numbered from 0 and from left to right, in input order.

        Parameters
        ----------
        k : int, optional
            Make exactly this many clusters, even where merges tie.
        height : float, optional
            Instead, keep the merges up to and including this height.
        """
        n = len(self.names)
        if (k is None) == (height is None):
            raise InputError("Cut a tree either into k clusters or at a height.")
        if k is None:
            if not isinstance(height, Real) or math.isnan(height):
                raise InputError(f"height must be a number, not {height!r}.")
            k = n - int(np.searchsorted(self.linkage[:, 2], float(height), side="right"))
        (labels,) = cuts(self.linkage, [check_count(k, "k", most=n)])
        return pd.Series(labels, self.names, name="cluster")

    def newick(self) -> str:
        """The tree in Newick format. A branch is as long as its ends' heights differ."""
        n = len(self.names)
        heights = [0.0] * n + self.linkage[:, 2].tolist()
        children, names = self.linkage[:, :2].astype(int).tolist(), self.names.tolist()
        parts: list[str] = []
        todo: list[int | str] = [";", 2 * n - 2]
        while todo:
            node = todo.pop()
            if isinstance(node, str):
                parts.append(node)
            elif node < n:
                parts.append(_newick_label(names[node]))
            else:
                left, right = children[node - n]
                to_left, to_right = (heights[node] - heights[side] for side in (left, right))
                todo += [f":{to_right!r})", right, f":{to_left!r},", left, "("]
        return "".join(parts)

    def _headline(self) -> str:
        text = (
            f"Tree of {len(self.names):,} {self.of}: {self.method} linkage, {self.metric} "
            f"distance, height {self.linkage[-1, 2]:.4g}.\nLeaves: {listed(self.leaves)}."
        )
        if len(self.undefined):
            which = counted(len(self.undefined), self.of[:-1])
            text += f"\nSome distances are undefined for {which}: {listed(self.undefined)}."
        return text


def cluster(
    X: Expression,
    *,
    of: str = "samples",
    method: str = "average",
    metric: str = "correlation",
    center: bool = False,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Tree:
    """Cluster the samples or the genes into a tree.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, usually as logarithms. Missing values are allowed.
    of : {"samples", "genes"}
        What the leaves are.
    method, metric : str
        As for `linkage`, but the distances can't be precomputed.
    center : bool
        Take each gene's mean off first. Samples are then compared by how they depart from the
        average sample, and not by the genes' levels, which they all share.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        Show a bar, or call this with (done, total).

    Returns
    -------
    Tree

    Examples
    --------
    >>> tree = cluster([[1, 2, 3], [3, 2, 0], [2, 4, 7], [9, 5, 1]])
    >>> tree.cut(2).tolist()
    [0, 1, 0, 1]
    """
    check_method(method, check_choice(metric, "metric", METRICS))
    items = as_items(X, of, center=center)
    distances = Distances(items, metric, n_jobs)
    merges = agglomerate(distances, method, progress)
    distances.warn_of_undefined(stacklevel=2)
    return Tree(merges, items.names, of, method, metric, distances.undefined)


def check_tree(tree: object) -> Tree:
    """Return `tree` if it is one."""
    if not isinstance(tree, Tree):
        raise InputError(f"This needs a tree from ma.cluster, not a {type(tree).__name__}.")
    return tree


def leftmost_places(merges: Floats) -> Ints:
    """For each node, leaves first, the place from the left of its first leaf."""
    n = len(merges) + 1
    sizes = [1] * n + merges[:, 3].astype(int).tolist()
    places = [0] * (2 * n - 1)
    for node, (left, right) in reversed(list(enumerate(merges[:, :2].astype(int).tolist(), n))):
        places[left], places[right] = places[node], places[node] + sizes[left]
    return np.array(places)


def cuts(merges: Floats, counts: list[int]) -> list[Ints]:
    """The leaves' labels for each number of clusters in `counts`."""
    n, places = len(merges) + 1, leftmost_places(merges)
    # Undoing a merge starts a new cluster at its right side.
    starts = places[merges[:, 1].astype(int)]
    return [np.searchsorted(np.sort(starts[n - k :]), places[:n], side="right") for k in counts]


def _newick_label(name: object) -> str:
    """Unquoted, an underscore would be read as a space."""
    if _PLAIN_LABEL.fullmatch(text := str(name)):
        return text
    return "'" + text.replace("\r", " ").replace("\n", " ").replace("'", "''") + "'"
