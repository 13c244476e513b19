"""One comparison's list of genes as a table, as numbers for programs, and in words."""

from dataclasses import replace
from typing import Any

import pandas as pd

from microarray.core.errors import counted
from microarray.core.features import counted_features, feature_noun
from microarray.differential.compare import MethodComparison
from microarray.differential.findings import Criterion
from microarray.report.content import annotated
from microarray.report.setting import Setting

_PERMUTED = "permutations of the design (Winkler et al. 2014)"
_LISTED_BY = {  # for the FDR, and for the FWER
    "limma": (
        "adjusting limma's p-values (Benjamini and Hochberg 1995)",
        "adjusting limma's p-values (Holm 1979)",
    ),
    "permutations": (
        f"limma's statistic against {_PERMUTED}",
        f"step-down maxT (Westfall and Young 1993) over {_PERMUTED}",
    ),
    "SAM": ("SAM, which estimates that rate from permutations",) * 2,
    "TNoM": (
        "adjusting TNoM's exact p-values (Ben-Dor et al. 2000; Benjamini and Hochberg 1995)",
        "adjusting TNoM's exact p-values (Ben-Dor et al. 2000; Holm 1979)",
    ),
}


def table_of(result: MethodComparison, setting: Setting) -> pd.DataFrame:
    """The table for a file. Programs rely on its order, so newer columns follow the description."""
    table = annotated(result.table, setting.dataset.genes)
    for name in table.filter(["n_samples", "fwer"]).columns:
        table[name] = table.pop(name).array
    return table


def summary_of(result: MethodComparison) -> dict[str, Any]:
    found = result.genes()
    return {
        "method": result.method,
        "limma_adjustment": result.limma.adjustment,
        "direction": result.direction,
        "adjusted_for": result.limma.adjusted_for,
        "n_significant": len(found),
        "n_withheld": result.n_withheld,
        "too_few_samples": result.too_small,
        "higher_in": directions(found),
        "n_by_method": lists_by_method(result).sum(),
        "top": found.index[:10],
        "notes": result.notes,
    }


def directions(found: pd.DataFrame) -> pd.Series:
    """How many findings are highest in each group."""
    counts = found["higher_in"].value_counts()
    return counts[counts > 0]


def lists_by_method(result: MethodComparison) -> pd.DataFrame:
    """Whether each method's own q-value is within the level."""
    q = result.table[["limma_q_value", "sam_q_value", "tnom_q_value"]]
    return q.set_axis(["limma", "SAM", "TNoM"], axis=1).dropna(axis=1, how="all") <= result.fdr


def count_of(result: MethodComparison, *verb: str) -> str:
    """The length of the list, which is never a bare 0 if it was withheld."""
    if result.n_withheld:
        return f"{counted(result.n_withheld, feature_noun(result.table))} withheld"
    return counted_features(result.table, result.listed(), *verb)


def first_genes(found: pd.DataFrame) -> str:
    """The first three findings, by symbol where they have one."""
    best = found.head(3)
    names = pd.Series(best.index, dtype=object)
    if "symbol" in best:
        names = best["symbol"].reset_index(drop=True).astype(object).fillna(names)
    return ", ".join(map(str, names))


def level_in_words(criterion: Criterion) -> str:
    rate = "false discovery" if criterion.error_rate == "FDR" else "family-wise error"
    return f"at a {rate} rate of {criterion.level * 100:g}%"


def listed_by(result: MethodComparison) -> str:
    """How the error rate was held, for a paragraph of methods."""
    is_permuted = (result.method, result.limma.adjustment) == ("limma", "permutations")
    ways = _LISTED_BY["permutations" if is_permuted else result.method]
    return ways[result.criterion.error_rate == "FWER"]


def for_figures(result: MethodComparison) -> MethodComparison:
    """Without the copies of the data that other criteria need, which are slow to send on."""
    dropped: Any = None
    limma = replace(result.limma, model=dropped, null=None)
    sam = None if result.sam is None else replace(result.sam, _run=dropped)
    return replace(result, limma=limma, sam=sam)
