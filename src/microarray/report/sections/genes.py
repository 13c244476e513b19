"""Which genes differ, and in which direction?"""

import re
import shlex
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from microarray import plot
from microarray.core.arrays import Ints
from microarray.core.errors import counted
from microarray.differential.compare import MethodComparison
from microarray.plot.genes import gene_grid_size
from microarray.plot.heat_map import heatmap_size
from microarray.report.content import HALF, NO_GROUPS, WIDE, GeneTable, Picture, Section, annotated
from microarray.report.sample_size import sample_sizes
from microarray.report.setting import Setting

_IN_HEAT_MAP, _IN_GRID = 50, 12
_LISTED_BY = {
    "limma": "adjusting limma's p-values (Benjamini and Hochberg 1995)",
    "SAM": "SAM, which estimates that rate from permutations",
    "permuted limma": "limma's statistic against permutations of the design (Winkler et al. 2014)",
}
# How sample sheets name the group that users expect to be subtracted.
_BASELINE = re.compile(
    r"\b((si|sh|sg|neg)?(controls?|ctrl?s?|ctls?|cntrl|con|cont|nc|ntc?|scr|scrambled?)"
    r"|(si|sh|sg)(luc|gfp|neg)|vehicle|veh|dmso|pbs|saline|placebo|sham|mock|wt|wild ?type|parental"
    r"|(empty )?vector|normals?|healthy|baseline|before|pre|naive|none"
    r"|(un|non ?|not )(treated|stimulated|infected|exposed|induced|affected|tumou?r))\b"
)


def build(setting: Setting) -> Section:
    if setting.model is None:
        return NO_GROUPS
    table = annotated(setting.comparison.table, setting.dataset.genes)
    for name in table.filter(["n_samples", "fwer"]):
        table[name] = table.pop(name).array  # after the description
    result = replace(setting.comparison, table=table)
    found, agreement = result.genes(), _agreement(result)
    paragraphs = [f"Fold changes are {result.direction}, in log2. {result.reason}"]
    paragraphs += [f"On {method}: {note}" for method, note in result.notes.items()]
    if result.limma.correlation is not None:
        paragraphs.append(_subjects(setting, result))
    # By position, since names may repeat.
    order = replace(result, table=table.reset_index(drop=True)).ranked().index.to_numpy()
    is_listed = table["significant"].to_numpy()
    agreeing = (
        f"How far the methods agree: the genes that both list at FDR {result.fdr:g}, with each "
        "method's own count on the diagonal."
    )
    return Section(
        answer=_answer(result, found) + _turning_round(setting),
        paragraphs=paragraphs,
        pictures=_pictures(setting, result, order[is_listed[order]]),
        tables={"genes": result.table, "agreement": agreement},
        shown=[
            *sample_sizes(setting, has_findings=not found.empty),
            *([(agreement, agreeing)] if np.count_nonzero(np.diag(agreement)) > 1 else []),
        ],
        gene_table=GeneTable(result.table, order, is_listed),
        summary={
            "method": result.method,
            "direction": result.direction,
            "adjusted_for": result.limma.adjusted_for,
            "n_significant": len(found),
            "n_withheld": result.n_withheld,
            "too_few_samples": result.too_small,
            "higher_in": _directions(found),
            "n_by_method": _listed_by(result).sum(),
            "top": found.index[:10],
            "notes": result.notes,
        },
        methods=_methods(setting, result),
        result=result,
    )


def _answer(result: MethodComparison, found: pd.DataFrame) -> str:
    level = f"at a false discovery rate of {result.fdr * 100:g}%"
    if result.n_withheld and result.limma.null is not None:
        return (
            f"No gene is presented as a finding. By limma, {counted(result.n_withheld, 'gene')} "
            f"would pass {level}, but the list is withheld: "
            f"{result.limma.null.check.p_value:.0%} of shuffled labels give one as strong."
        )
    if found.empty and result.too_small:
        return f"Too few samples to tell: no gene passes {level}, which says little in this study."
    if found.empty:
        tested = f" The test is of {result.direction}." if result.sides.isna().all() else ""
        return f"No gene differs {level} ({result.method}).{tested}"
    if result.sides.isna().all():
        return _answer_without_sides(result, found, level)
    two_sides = len(result.sides.cat.categories) == 2
    ways = [
        f"{n:,} {'higher' if two_sides else 'highest'} in {side}"
        for side, n in _directions(found).items()
    ]
    return (
        f"{counted(len(found), 'gene differs', 'genes differ')} {level} ({result.method}): "
        f"{', '.join(ways)}. {_first_in_list(found)}"
    )


def _answer_without_sides(result: MethodComparison, found: pd.DataFrame, level: str) -> str:
    """For a slope, an interaction or a curve."""
    signs = ""
    if result.limma.test == "t":
        rising = int((found["log2_fold_change"] > 0).sum())
        signs = f": it is positive in {rising:,} and negative in {len(found) - rising:,}"
    return (
        f"The test is of {result.direction}. {counted(len(found), 'gene shows', 'genes show')} it "
        f"{level} ({result.method}){signs}. {_first_in_list(found)}"
    )


def _first_in_list(found: pd.DataFrame) -> str:
    best = found.head(3)
    names = pd.Series(best.index)
    if "symbol" in best:
        names = best["symbol"].reset_index(drop=True).fillna(names)
    return f"First in the list: {', '.join(map(str, names))}."


def _subjects(setting: Setting, result: MethodComparison) -> str:
    return (
        f"The samples of one {setting.subject_column} were weighed by their consensus correlation "
        f"of {result.limma.correlation:.2f} (Smyth et al. 2005), and each gene's variances between "
        "and within subjects were moderated apart."
    )


def _methods(setting: Setting, result: MethodComparison) -> str:
    adjusted = ", ".join(result.limma.adjusted_for)
    sentences = [
        f"A linear model, {setting.formula}, was fitted to each gene." if setting.formula else "",
        f"Genes were tested for {result.direction} by limma's moderated {result.limma.test} (Smyth "
        f"2004){f', adjusted for {adjusted}' if adjusted else ''}"
        f"{'' if result.sam is None else ', and by SAM (Tusher et al. 2001)'}.",
        "" if result.limma.correlation is None else _subjects(setting, result),
        f"Genes were listed at a false discovery rate of {result.fdr:g} by "
        f"{_LISTED_BY[result.method]}.",
    ]
    return " ".join(filter(None, sentences))


def _turning_round(setting: Setting) -> str:
    """A sentence if the control is not what is subtracted, and the user did not ask for that."""
    if setting.study is None or setting.reference is not None or setting.contrast is not None:
        return ""
    if setting.group is None or setting.amount is not None:
        return ""
    first, *others = labels = [str(label) for label in setting.study.labels]
    controls = [
        label for label in labels if _BASELINE.search(re.sub("[^a-z]+", " ", label.lower()))
    ]
    if len(controls) != 1 or controls == [first]:
        return ""
    option = f"--reference {shlex.quote(controls[0])}"
    if len(others) > 1:
        return f" Fold changes are against {first}; {option} sets them against the control."
    return f" Fold changes are {controls[0]} minus {first}; {option} turns them round."


def _directions(found: pd.DataFrame) -> pd.Series:
    counts = found["higher_in"].value_counts()
    return counts[counts > 0]


def _listed_by(result: MethodComparison) -> pd.DataFrame:
    q = result.table[["limma_q_value", "sam_q_value", "tnom_q_value"]]
    return q.set_axis(["limma", "SAM", "TNoM"], axis=1).dropna(axis=1, how="all") <= result.fdr


def _agreement(result: MethodComparison) -> pd.DataFrame:
    listed_by = _listed_by(result).astype(int)
    both = listed_by.to_numpy().T @ listed_by.to_numpy()
    return pd.DataFrame(both, listed_by.columns.rename("method"), listed_by.columns)


def _pictures(setting: Setting, result: MethodComparison, listed: Ints) -> list[Picture]:
    """The first two stand above the table of genes."""
    pictures = [
        Picture(
            "volcano",
            "Each dot is a gene. Further out is a larger change, and higher is stronger evidence. "
            "Findings are in colour, and none lies below the dashed line.",
            HALF,
            partial(plot.volcano, result),
        ),
        Picture(
            "ma",
            "The same genes by their average expression (an MA plot). The grey cloud should lie "
            "level around 0.",
            HALF,
            partial(plot.ma, result),
        ),
    ]
    if len(listed):
        pictures += _listed_pictures(setting, listed)
    caption = "limma's p-values. They lie flat if no gene differs, and pile up at 0 if some do."
    pictures.append(Picture("p_values", caption, HALF, partial(plot.p_values, result)))
    if (sam := result.sam) is not None and (result.method == "SAM" or len(sam.genes())):
        caption = (
            "SAM's score of each gene against what shuffled labels give at the same rank. Genes "
            "that leave the diagonal differ more than chance allows; SAM's own list is purple."
        )
        pictures.append(Picture("sam", caption, HALF, partial(plot.sam, sam)))
    return pictures


def _listed_pictures(setting: Setting, listed: Ints) -> list[Picture]:
    # By position, since names may repeat.
    first, sides = setting.dataset.take_genes(listed[:_IN_HEAT_MAP]), setting.sides
    bars = [
        name
        for name in setting.named_columns
        if name not in (setting.group, setting.subject_column)
    ]
    n_mapped, n_in_grid = len(first.genes), min(len(listed), _IN_GRID)
    width, height = heatmap_size(n_mapped, int(sides.count()), 1 + len(bars))
    return [
        Picture(
            "listed_heatmap",
            f"The first {counted(n_mapped, 'gene')} of the list, as z-scores: red is above the "
            "gene's mean, and blue below. They were chosen for separating the groups, so that "
            "they do is no further evidence.",
            (min(width, WIDE[0]), height - 0.8),
            partial(plot.gene_heatmap, first, sides, annotations=bars or None),
        ),
        Picture(
            "top_genes",
            f"The first {counted(n_in_grid, 'gene')}: each dot is a sample, and each bar a median.",
            gene_grid_size(n_in_grid, sides.cat.categories),
            partial(plot.gene_grid, first, sides, top=_IN_GRID),
        ),
    ]
