"""Which genes differ, and in which direction?"""

import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.core.arrays import Ints
from microarray.core.errors import counted
from microarray.core.features import feature_noun
from microarray.differential.compare import MethodComparison
from microarray.plot.sizes import gene_grid_size, heatmap_size
from microarray.report.content import HALF, NO_GROUPS, WIDE, GeneTable, Picture, Section, later
from microarray.report.gene_lists import (
    count_of,
    directions,
    first_genes,
    for_figures,
    level_in_words,
    listed_by,
    lists_by_method,
    summary_of,
    table_of,
)
from microarray.report.sample_size import sample_sizes
from microarray.report.sections.contrasts import with_contrasts
from microarray.report.sections.data import effect_of_normalisation
from microarray.report.setting import Setting

TABLES = ["genes", "listed_genes", "genes_*_vs_*", "agreement"]
_IN_HEAT_MAP, _IN_GRID = 50, 12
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
    table = table_of(setting.comparison, setting)
    result = replace(setting.comparison, table=table)
    found, agreement = result.genes(), _agreement(result)
    effect = "Fold changes are" if result.limma.test == "t" else "The range, which has no sign, is"
    told = (
        result.direction
        if result.limma.test == "t"
        else "the highest fitted value minus the lowest"
    )
    paragraphs = [f"{result.reason} {effect} {told}, in log2."]
    paragraphs += [f"On {method}: {note}" for method, note in result.notes.items()]
    if result.limma.correlation is not None:
        paragraphs.append(_subjects(setting, result))
    order, is_listed = result.order, result.listed()
    agreeing = (
        f"How far the methods agree: the genes that both list at FDR {result.fdr:g}, with each "
        "method's own count on the diagonal."
    )
    section = Section(
        answer=_answer(result, found),
        paragraphs=paragraphs,
        pictures=_pictures(setting, for_figures(result), order[is_listed[order]]),
        tables={"genes": result.table, "agreement": agreement},
        shown=[
            *sample_sizes(setting, has_findings=not found.empty),
            *([(agreement, agreeing)] if np.count_nonzero(np.diag(agreement)) > 1 else []),
        ],
        gene_table=GeneTable(result.table, order, is_listed),
        summary=summary_of(result),
        methods=_methods(setting, result),
        result=result,
    )
    section = with_contrasts(section, setting)
    remarks = effect_of_normalisation(setting), _turning_round(setting), _on_min_fold(setting)
    return replace(
        section, answer=" ".join(filter(None, [section.answer, *map(str.strip, remarks)]))
    )


def _answer(result: MethodComparison, found: pd.DataFrame) -> str:
    level = level_in_words(result.criterion)
    if (ratio := result.criterion.fold_change) is not None:
        level = f"by more than {ratio:g}-fold {level}"
    if result.n_withheld and result.limma.null is not None:
        return (
            f"No gene is presented as a finding. By limma, "
            f"{counted(result.n_withheld, feature_noun(result.table))} would differ {level}, but "
            f"the list is withheld: {result.limma.null.check.p_value:.0%} of shuffled labels give "
            "one as strong."
        )
    if found.empty and result.too_small:
        return f"Too few samples to tell: no gene differs {level}, which says little in this study."
    level, tested = f"{level} ({result.method})", f"The test is for {result.direction}."
    has_sides = result.sides.notna().any()  # as a slope, an interaction or a curve has not
    if found.empty:
        return f"No gene differs {level}." + ("" if has_sides else f" {tested}")
    if has_sides:
        high = "higher" if len(result.sides.cat.categories) == 2 else "highest"
        ways = ", ".join(f"{n:,} {high} in {side}" for side, n in directions(found).items())
        answer = f"{count_of(result, 'differs', 'differ')} {level}: {ways}"
    else:
        answer = f"{tested} {count_of(result, 'shows', 'show')} it {level}"
        if result.limma.test == "t":
            rising = int((found["log2_fold_change"] > 0).sum())
            answer += f": it is positive in {rising:,} and negative in {len(found) - rising:,}"
    return f"{answer}. First in the list: {first_genes(found)}."


def _subjects(setting: Setting, result: MethodComparison) -> str:
    return (
        f"The samples of one {setting.subject_column} were weighed by their consensus correlation "
        f"of {result.limma.correlation:.2f} (Smyth et al. 2005), and each gene's variances between "
        "and within subjects were moderated apart."
    )


def _methods(setting: Setting, result: MethodComparison) -> str:
    adjusted = ", ".join(result.limma.adjusted_for)
    tested = "any difference between the groups" if result.sides.nunique() > 2 else result.direction
    sentences = [
        f"A linear model, {setting.options.formula}, was fitted to each gene."
        if setting.options.formula
        else "",
        f"Genes were tested for {tested} by limma's moderated {result.limma.test} (Smyth "
        f"2004){f', adjusted for {adjusted}' if adjusted else ''}"
        f"{'' if result.sam is None else ', and by SAM (Tusher et al. 2001)'}.",
        "" if result.limma.correlation is None else _subjects(setting, result),
        "" if result.limma.variance_ratio == 1 else _noisier(result.limma.variance_ratio),
        "" if result.criterion.fold_change is None else _treat(result),
        f"Genes were listed {level_in_words(result.criterion)} by {listed_by(result)}.",
    ]
    return " ".join(filter(None, sentences))


def _noisier(ratio: float) -> str:
    return (
        f"For limma's q-values, variances were multiplied by {ratio:.2f}, the genes' mean ratio of "
        "the effect's heteroscedasticity-consistent variance to its pooled one."
    )


def _treat(result: MethodComparison) -> str:
    test = f"The test was for a change of more than {result.criterion.fold_change:g}-fold"
    if result.limma.test == "F":
        test += " in any contrast, with Bonferroni's correction for their number"
    return f"{test} (McCarthy and Smyth 2009)."


def _on_min_fold(setting: Setting) -> str:
    """Users mistake the filter for the test."""
    ratios = [step["min_fold"] for step in setting.prepared.steps if step.get("min_fold")]
    if not ratios or setting.criterion.fold_change is not None:
        return ""
    return (
        " --min-fold only dropped genes of little spread, whatever the groups. For the genes that "
        f"change between the groups by that ratio, use --fold-change {ratios[0]:g}."
    )


def _turning_round(setting: Setting) -> str:
    """A sentence if the control is not what is subtracted, and the user did not ask for that."""
    options, model = setting.options, setting.model
    if options.group is None or options.reference is not None or options.contrast is not None:
        return ""
    if model is None or not model.study.labels[1:]:
        return ""
    first, *others = labels = [str(label) for label in model.study.labels]
    controls = [
        label for label in labels if _BASELINE.search(re.sub("[^a-z]+", " ", label.lower()))
    ]
    if len(controls) != 1 or controls == [first]:
        return ""
    option = f"--reference {shlex.quote(controls[0])}"
    if len(others) > 1:
        return f" Fold changes are against {first}; {option} sets them against the control."
    return f" Fold changes are {controls[0]} minus {first}; {option} turns them round."


def _agreement(result: MethodComparison) -> pd.DataFrame:
    lists = lists_by_method(result).astype(int)
    both = lists.to_numpy().T @ lists.to_numpy()
    return pd.DataFrame(both, lists.columns.rename("method"), lists.columns)


def _pictures(setting: Setting, result: MethodComparison, listed: Ints) -> list[Picture]:
    """The first two stand above the table of genes."""
    pictures = [
        Picture(
            "volcano",
            "Each dot is a gene. Further out is a larger change, and higher is stronger evidence. "
            "Findings are in colour, and none lies below the dashed line.",
            HALF,
            later("volcano", result),
        ),
        Picture(
            "ma",
            "The same genes by their average expression (an MA plot). The grey cloud should lie "
            "level.",
            HALF,
            later("ma", result),
        ),
    ]
    if len(listed):
        pictures += _listed_pictures(setting, listed)
    caption = "limma's p-values. They lie flat if no gene differs, and pile up at 0 if some do."
    pictures.append(Picture("p_values", caption, HALF, later("p_values", result)))
    if (sam := result.sam) is not None and (result.method == "SAM" or len(sam.genes())):
        caption = (
            "SAM's score of each gene against what shuffled labels give at the same rank. Genes "
            "that leave the diagonal differ more than chance allows; SAM's own list is purple."
        )
        pictures.append(Picture("sam", caption, HALF, later("sam", sam)))
    return pictures


def _listed_pictures(setting: Setting, listed: Ints) -> list[Picture]:
    # By position, since names may repeat.
    first, sides = setting.without_batches.take_genes(listed[:_IN_HEAT_MAP]), setting.sides
    bars = [
        name
        for name in setting.named_columns
        if name not in (setting.options.group, setting.subject_column)
    ]
    n_mapped, n_in_grid = len(first.genes), min(len(listed), _IN_GRID)
    noun = feature_noun(setting.dataset.genes)
    width, height = heatmap_size(n_mapped, int(sides.count()), 1 + len(bars))
    return [
        Picture(
            "listed_heatmap",
            f"The first {counted(n_mapped, noun)} of the list, as z-scores: red is above the "
            "gene's mean, and blue below. They were chosen for separating the groups, so that "
            "they do is no further evidence.",
            (min(width, WIDE[0]), height - 0.8),
            later("gene_heatmap", first, sides, annotations=bars or None),
        ),
        Picture(
            "top_genes",
            f"The first {counted(n_in_grid, noun)}: each dot is a sample, and each bar a median.",
            gene_grid_size(n_in_grid, sides.cat.categories),
            later("gene_grid", first, sides, top=_IN_GRID),
        ),
    ]
