"""Which gene sets change, in any design that limma takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_fraction
from microarray.core.results import Result
from microarray.differential.limma import Limma, limma
from microarray.enrichment.gene_sets import (
    MAX_SIZE,
    MIN_SIZE,
    Collection,
    GeneSets,
    Membership,
    as_collection,
    membership,
    names_in_sets,
)
from microarray.enrichment.redundant_sets import leaders
from microarray.enrichment.rotation import gene_vectors, mean_correlation, rotation_test
from microarray.stats.multiple_testing import benjamini_hochberg

# Wu et al. (2010) call a gene active past this z, where Akaike's criterion would keep its effect.
_DRIVING_Z = np.sqrt(2)
_LEAST_CORRELATION = 0.01
_FDR = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class GeneSetTest(Result):
    """The result of `gene_set_test`.

    Attributes
    ----------
    table : DataFrame
        A row for each tested set: ``n_genes``, ``direction`` ("up", "down", or "differs" in an F
        test), the genes' mean ``log2_fold_change``, ``statistic``, ``p_value``, ``q_value``, and
        ``standout``, which says how far the set's genes lie from the others. Sets with q ≤ 0.05
        come first, by their standout; the rest follow by p-value.
    direction : str
        What "up" is, such as "T minus B".
    scores : DataFrame
        limma's row for the one probe that stands for each gene, with its ``symbol``, its ``z``
        and its ``position`` among the probes.
    """

    table: pd.DataFrame
    direction: str
    scores: pd.DataFrame
    membership: Membership

    @property
    def n_matched(self) -> int:
        """How many of the measured genes are in a set."""
        return self.membership.n_matched

    @property
    def left_out(self) -> pd.Series:
        """The sets that were too small or too large to test, with their numbers of genes."""
        return self.membership.left_out

    def sets(self, fdr: float = _FDR, *, top: int | None = None) -> pd.DataFrame:
        """The sets with a q-value of at most `fdr`, best first.

        ``similar_to`` names the better set that makes one redundant; it is missing in the rest.
        With `top`, only so many of those others are given.
        """
        found = _ranked(self.table, check_fraction(fdr, "fdr")).query("q_value <= @fdr")
        found = found.assign(similar_to=leaders(self.membership, found["direction"], top))
        return found if top is None else found[found["similar_to"].isna()].head(top)

    def genes(self, name: str) -> pd.DataFrame:
        """A set's genes, the strongest in its direction first. Those past z = √2 drive it."""
        genes = self.scores.iloc[self.membership.of(name)].drop(columns="position")
        along = genes["z"] * _sign(self.table.loc[[name]])[0]
        return genes.assign(drives=along > _DRIVING_Z).iloc[np.argsort(-along, kind="stable")]

    def drivers(self, most: int = 10) -> pd.Series:
        """For each set, the symbols of the first genes that drive it, as one text."""
        z, matrix = self.scores["z"].to_numpy(), self.membership.matrix
        order = np.argsort(z, kind="stable")
        ranked = matrix[:, order].sorted_indices()
        symbols, z = self.scores["symbol"].to_numpy()[order], z[order]
        signs, texts = _sign(self.table.loc[self.membership.sets]), []
        for sign, genes in zip(signs, np.split(ranked.indices, ranked.indptr[1:-1]), strict=True):
            first = (genes if sign < 0 else genes[::-1])[:most]
            texts.append(", ".join(symbols[first[sign * z[first] > _DRIVING_Z]]))
        return pd.Series(texts, self.membership.sets).loc[self.table.index]

    def _headline(self) -> str:
        n_found = np.count_nonzero(self.table["q_value"] <= _FDR)
        return (
            f"Rotation test: {n_found:,} of {counted(len(self.table), 'gene set')} at FDR {_FDR}.\n"
            f"Effects are {self.direction}.\n{self.membership.describe()}"
        )

    def _preview(self) -> pd.DataFrame:
        found = self.table[self.table["q_value"] <= _FDR]
        return found.head(5).filter(regex="^(n_genes|direction|log2_(fold_change|range)|q_value)$")


def gene_set_test(
    X: Expression,
    y: Labels | None = None,
    sets: GeneSets = "reactome",
    *,
    min_size: int = MIN_SIZE,
    max_size: int = MAX_SIZE,
    ignore_case: bool = False,
    **design: Any,
) -> Any:
    """Test whether each set's genes go up or down together.

    The null rotates the samples, so it keeps the correlation between genes. It is worked out
    over all rotations, and nothing is random.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        As in `limma`. Genes are known by the gene column ``symbol`` or by their own names. Of a
        gene's probes, the one with the highest mean stands for it.
    y : array_like of shape (n_samples,), or a column's name, optional
        As in `limma`. Only log ratios can be tested without it.
    sets : {"reactome", "wikipathways"}, path, or mapping of names to genes
        A bundled human collection, a GMT or GMX file, or sets of your own.
    min_size, max_size : int
        Only sets with so many measured genes are tested.
    ignore_case : bool
        Take symbols that differ in letter case for one gene, as mouse Cd19 and human CD19.
    **design
        The options of `limma`: ``formula``, ``contrast``, ``reference``, ``covariates``,
        ``pair``, ``subject``, ``batch``, ``design``, ``weights``, ``scale`` and so on.

    Returns
    -------
    GeneSetTest
        Or, for several contrasts, a mapping of their names to results.

    Examples
    --------
    >>> import microarray as ma
    >>> result = gene_set_test(ma.datasets.chiaretti(), "class", "reactome")
    >>> name = result.table.index[0]
    >>> name, result.genes(name)["symbol"].head(2).tolist()
    ('CD22 mediated BCR regulation', ['IGHM', 'CD79A'])
    """
    if refused := [name for name in design if "fold_change" in name]:
        raise InputError(f"A gene set is tested against no change, so it takes no {refused[0]}.")
    is_one_sample = y is None and design.get("formula") is None and design.get("design") is None
    if is_one_sample and as_matrix(X).scale_as(design.get("scale")).kind != "ratio":
        raise InputError(
            "Without groups, each gene's mean is tested against 0, which needs log ratios. These "
            "values are none, so give y or a formula to say what is compared."
        )
    collection = as_collection(sets)
    design["permutations"] = 0
    fitted = limma(X, y, **design)
    options = collection, min_size, max_size, ignore_case
    if isinstance(fitted, Mapping):
        return {name: sets_in_fit(result, *options) for name, result in fitted.items()}
    return sets_in_fit(fitted, *options)


def sets_in_fit(
    fitted: Limma,
    sets: Collection,
    min_size: int,
    max_size: int,
    ignore_case: bool,
) -> GeneSetTest:
    """Test the sets in the model that limma has fitted."""
    names = names_in_sets(fitted.table.index, fitted.table.get("symbol"), sets, ignore_case)
    scores = _gene_scores(fitted, names)
    members = membership(sets, pd.Index(scores["symbol"]), min_size, max_size)
    vectors = gene_vectors(fitted.model, scores["position"].to_numpy(), members.matrix)
    statistic, p = rotation_test(vectors, members.matrix)
    effects = scores.filter(regex="^log2_")
    means = members.matrix @ effects.fillna(0).to_numpy() / members.sizes[:, None]
    correlation = np.maximum(mean_correlation(vectors, members.matrix), _LEAST_CORRELATION)
    columns = {
        "n_genes": members.sizes,
        "direction": np.where(statistic < 0, "down", "up") if fitted.test == "t" else "differs",
        **dict(zip(effects.columns, means.T, strict=True)),
        "statistic": statistic,
        "p_value": p,
        "q_value": benjamini_hochberg(p),
        "standout": _standout(scores["z"].to_numpy(), members, correlation),
    }
    table = _ranked(pd.DataFrame(columns, members.sets), _FDR)
    return GeneSetTest(table, fitted.direction, scores, members)


def _gene_scores(fitted: Limma, names: pd.Series) -> pd.DataFrame:
    """One tested probe for each gene, chosen without regard to what is tested."""
    table, basis = fitted.table, fitted.model.basis
    p = table["p_value"].to_numpy()
    # Where the mean itself is tested, as of log ratios, the highest would be a finding by choice.
    tests_mean = not np.allclose(basis[-fitted.model.n_tested :].sum(axis=1), 0, atol=1e-6)
    level = np.zeros(len(p)) if tests_mean else table["average"].to_numpy()
    probes = names.iloc[np.argsort(-level, kind="stable")]
    probes = probes[~np.isnan(p[probes.index])].dropna().drop_duplicates().sort_index()
    scores = table.iloc[probes.index].filter(regex="^(log2_.*|statistic|[pq]_value)$")
    if fitted.test == "t":
        z = -special.ndtri(scores["p_value"] / 2) * np.sign(scores["statistic"])
    else:
        z = -special.ndtri(np.minimum(scores["p_value"], 1 - 1e-9))
    scores.insert(0, "symbol", probes.to_numpy())
    return scores.assign(z=z, position=probes.index.to_numpy())


def _standout(z: Floats, members: Membership, correlation: Floats) -> Floats:
    """A set's mean z against the other genes', in standard errors that allow for correlation."""
    inside, sums = members.sizes, members.matrix @ z
    outside = np.maximum(len(z) - inside, 1)
    variance = (z.var() or 1) * ((1 + (inside - 1) * correlation) / inside + 1 / outside)
    return (sums / inside - (z.sum() - sums) / outside) / np.sqrt(variance)


def _sign(table: pd.DataFrame) -> Floats:
    return np.where(table["direction"] == "down", -1.0, 1.0)


def _ranked(table: pd.DataFrame, fdr: float) -> pd.DataFrame:
    is_found = table["q_value"] <= fdr
    rank = np.where(is_found, -_sign(table) * table["standout"], table["p_value"])
    return table.iloc[np.lexsort((rank, ~is_found))]
