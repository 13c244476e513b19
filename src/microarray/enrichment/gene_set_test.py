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
from microarray.enrichment.rotation import gene_vectors, rotation_test
from microarray.stats.distributions import t_two_sided
from microarray.stats.multiple_testing import benjamini_hochberg

# Wu et al. (2010) call a gene active past this z, where Akaike's criterion would keep its effect.
_DRIVING_Z = np.sqrt(2)
_CORRELATION = 0.01  # between a set's genes, as limma's camera assumes
COMPETITIVE_LEVEL = 0.01
_LEAST_P = 1e-300
_FDR = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class GeneSetTest(Result):
    """The result of `gene_set_test`.

    Attributes
    ----------
    table : DataFrame
        A row for each tested set: ``n_genes``, ``direction`` ("up", "down", or "differs" in an F
        test), the genes' mean ``log2_fold_change``, the rotation test's ``statistic``,
        ``p_value`` and ``q_value``, and the competitive test's t, ``standout``, with its
        ``competitive_p_value``. GO's terms have their ``id``. The findings come first, by their
        standout; the rest follow by p-value.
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
        """The sets that change, and by more than other genes do, best first.

        They have a q-value of at most `fdr`, and a competitive p-value of at most 0.01.
        ``similar_to`` names the better set that makes one redundant; it is missing in the rest.
        With `top`, only so many of those others are given.
        """
        found = _ranked(self.table[_is_finding(self.table, check_fraction(fdr, "fdr"))], fdr)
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
        n_found = np.count_nonzero(_is_finding(self.table, _FDR))
        return (
            f"{n_found:,} of {counted(len(self.table), 'gene set')} change at FDR {_FDR}, and by "
            "more than other genes do.\n"
            f"Effects are {self.direction}.\n{self.membership.describe()}"
        )

    def _preview(self) -> pd.DataFrame:
        return self.sets(top=5).filter(regex="^(n_genes|direction|log2_.*|q_value|competitive.*)$")


def gene_set_test(
    X: Expression,
    y: Labels | None = None,
    sets: GeneSets = "go",
    *,
    min_size: int = MIN_SIZE,
    max_size: int = MAX_SIZE,
    ignore_case: bool = False,
    **design: Any,
) -> Any:
    """Test whether each set's genes go up or down together, and by more than other genes do.

    The first is a rotation test, which keeps the correlation between genes. It is worked out over
    all rotations, so nothing is random. The second is camera's competitive test.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        As in `limma`. Genes are known by the gene column ``symbol``, or by their own names or
        ids. Of a gene's probes, the one with the highest mean stands for it.
    y : array_like of shape (n_samples,), or a column's name, optional
        As in `limma`. Only log ratios can be tested without it.
    sets : {"go", "reactome", "wikipathways"}, path, or mapping of names to genes
        GO's biological processes, which are bundled; a collection that is downloaded at first
        use; a GMT or GMX file; or sets of your own.
    min_size, max_size : int
        Only sets with so many measured genes are tested.
    ignore_case : bool
        Take symbols that differ in letter case for one gene, whatever the species. Mouse and rat
        symbols (Cd19) meet human ones (CD19) without it.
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
    >>> result = gene_set_test(ma.datasets.chiaretti(), "class")
    >>> result.sets().loc["thymic T cell selection", "direction"]
    'up'
    >>> result.genes("thymic T cell selection")["symbol"].iloc[0]
    'CD3D'
    """
    if refused := [name for name in design if "fold_change" in name]:
        raise InputError(f"A gene set is tested against no change, so it takes no {refused[0]}.")
    is_one_sample = y is None and design.get("formula") is None and design.get("design") is None
    if is_one_sample and as_matrix(X).scale_as(design.get("scale")).kind != "ratio":
        raise InputError(
            "Without groups, each gene's mean is tested against 0, which needs log ratios. These "
            "values are not ratios, so give y or a formula to say what is compared."
        )
    collection = as_collection(sets, X)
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
    scores = _gene_scores(fitted, names_in_sets(fitted.model.study.whole.annotation, sets))
    members = membership(sets, scores["symbol"], min_size, max_size, ignore_case)
    if "symbol" in fitted.table:  # also where the sets were matched by ids
        symbols = fitted.table["symbol"].to_numpy(object)[scores["position"]]
        scores["symbol"] = np.where(pd.isna(symbols), scores["symbol"], symbols)
    vectors = gene_vectors(fitted.model, scores["position"].to_numpy(), members.matrix)
    statistic, p = rotation_test(vectors, members.matrix)
    effects = scores.filter(regex="^log2_")
    means = members.matrix @ effects.fillna(0).to_numpy() / members.sizes[:, None]
    standout = _standout(scores["z"].to_numpy(), members)
    competitive_p = t_two_sided(standout, np.full(len(p), len(scores) - 2.0))
    if fitted.test != "t":  # only differing more than other genes counts
        competitive_p = np.where(standout > 0, competitive_p / 2, 1 - competitive_p / 2)
    columns = {
        "n_genes": members.sizes,
        "direction": np.where(statistic < 0, "down", "up") if fitted.test == "t" else "differs",
        **dict(zip(effects.columns, means.T, strict=True)),
        "statistic": statistic,
        "p_value": p,
        "q_value": benjamini_hochberg(p),
        "standout": standout,
        "competitive_p_value": competitive_p,
        **({} if sets.ids is None else {"id": sets.ids[members.sets]}),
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
    p = np.maximum(p[probes.index], _LEAST_P)
    if fitted.test == "t":
        z = -special.ndtri(p / 2) * np.sign(scores["statistic"])
    else:
        z = -special.ndtri(np.minimum(p, 1 - 1e-9))
    scores.insert(0, "symbol", probes.to_numpy())
    return scores.assign(z=z, position=probes.index.to_numpy())


def _standout(z: Floats, members: Membership) -> Floats:
    """The t of a set's z-scores against the other genes', allowing for their correlation."""
    inside, outside = members.sizes, len(z) - members.sizes
    with np.errstate(divide="ignore", invalid="ignore"):
        difference = (members.matrix @ z - inside * z.mean()) * len(z) / (inside * outside)
        squares = len(z) * z.var() - difference**2 * inside * outside / len(z)
        inflation = 1 + (inside - 1) * _CORRELATION
        t = difference / np.sqrt(squares / (len(z) - 2) * (inflation / inside + 1 / outside))
    return np.where(outside > 0, t, np.nan)


def _is_finding(table: pd.DataFrame, fdr: float) -> pd.Series:
    is_beyond = _sign(table) * table["standout"] > 0
    return (
        is_beyond & (table["competitive_p_value"] <= COMPETITIVE_LEVEL) & (table["q_value"] <= fdr)
    )


def _sign(table: pd.DataFrame) -> Floats:
    return np.where(table["direction"] == "down", -1.0, 1.0)


def _ranked(table: pd.DataFrame, fdr: float) -> pd.DataFrame:
    is_found = _is_finding(table, fdr)
    rank = np.where(is_found, -_sign(table) * table["standout"], table["p_value"])
    return table.iloc[np.lexsort((rank, ~is_found))]
