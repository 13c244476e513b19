"""Which genes differ, and in which direction?"""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, counted
from microarray.core.features import counted_features, feature_noun
from microarray.differential.compare import MethodComparison
from microarray.differential.findings import Contrasts, Criterion
from microarray.differential.power import power
from microarray.plot.sizes import gene_grid_size, heatmap_size
from microarray.report.content import (
    HALF,
    NO_GROUPS,
    WIDE,
    GeneTable,
    Picture,
    Section,
    annotated,
    later,
)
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
_MOST_IN_ANSWER = 6
_LONGEST_STEM = 60
_PERMUTED = "permutations of the design (Winkler et al. 2014)"
ADJUSTED_BY = {"FDR": "Benjamini and Hochberg 1995", "FWER": "Holm 1979"}
_SMALL_GROUP = 8
_FOLD_CHANGES, _SIZES = (1.5, 2.0, 4.0), (3, 5, 8, 12, 20, 30, 50, 100, 200)


def build(setting: Setting) -> Section:
    if setting.model is None:
        return NO_GROUPS
    result = replace(setting.comparison, table=_table_of(setting.comparison, setting))
    found, agreement = result.genes(), _agreement(result)
    effect = f"Fold changes are {result.direction}"
    if result.limma.test == "F":
        effect = "The range has no sign: it is the highest fitted value minus the lowest"
    paragraphs = [f"{result.reason} {effect}, in log2."]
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
        pictures=_pictures(setting, _for_figures(result), order[is_listed[order]]),
        tables={"genes": result.table, "agreement": agreement},
        shown=[
            *sample_sizes(setting, has_findings=not found.empty),
            *([(agreement, agreeing)] if np.count_nonzero(np.diag(agreement)) > 1 else []),
        ],
        gene_table=GeneTable(result.table, order, is_listed),
        summary=_summary_of(result),
        methods=_methods(setting, result),
        result=result,
    )
    section = _with_contrasts(section, setting)
    remarks = effect_of_normalisation(setting) + _turning_round(setting) + _on_min_fold(setting)
    return replace(section, answer=section.answer + remarks)


def _answer(result: MethodComparison, found: pd.DataFrame) -> str:
    level = _level_in_words(result.criterion)
    if (ratio := result.criterion.fold_change) is not None:
        level = f"by more than {ratio:g}-fold {level}"
    if result.n_withheld and result.limma.null is not None:
        p, _ = result.limma.null.check
        passing = counted(result.n_withheld, feature_noun(result.table))
        return (
            f"No gene is presented as a finding. By limma, {passing} would differ {level}, but the "
            f"list is withheld: {p:.0%} of shuffled labels give one as strong."
        )
    if found.empty and result.too_small:
        return f"Too few samples to tell: no gene differs {level}, which says little in this study."
    level, tested = f"{level} ({result.method})", f"The test is for {result.direction}."
    has_sides = result.sides.notna().any()  # as a slope, an interaction or a curve has not
    if found.empty:
        return f"No gene differs {level}." + ("" if has_sides else f" {tested}")
    if has_sides:
        high = "higher" if len(result.sides.cat.categories) == 2 else "highest"
        counts = found["higher_in"].value_counts().items()
        ways = ", ".join(f"{n:,} {high} in {side}" for side, n in counts)
        answer = f"{_count_of(result, 'differs', 'differ')} {level}: {ways}"
    else:
        answer = f"{tested} {_count_of(result, 'shows', 'show')} it {level}"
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
    fit, formula, ratio = result.limma, setting.options.formula, result.criterion.fold_change
    tested = "any difference between the groups" if result.sides.nunique() > 2 else result.direction
    text = f"A linear model, {formula}, was fitted to each gene. " if formula else ""
    text += f"Genes were tested for {tested} by limma's moderated {fit.test} (Smyth 2004)"
    text += f", adjusted for {', '.join(fit.adjusted_for)}" if fit.adjusted_for else ""
    text += "." if result.sam is None else ", and by SAM (Tusher et al. 2001)."
    if fit.correlation is not None:
        text += f" {_subjects(setting, result)}"
    if fit.variance_ratio > 1.005:  # any less would be printed as 1.00
        text += (
            f" For limma's q-values, variances were multiplied by {fit.variance_ratio:.2f}, to "
            "allow for the samples' unequal variances, as estimated from all genes."
        )
    if ratio is not None:
        any_of = " in any contrast, with Bonferroni's correction" if fit.test == "F" else ""
        text += f" The test was for more than {ratio:g}-fold{any_of} (McCarthy and Smyth 2009)."
    return f"{text} Genes were listed {_level_in_words(result.criterion)} by {_listed_by(result)}."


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
    """The genes that each two methods list, by their own q-values."""
    q = result.table[["limma_q_value", "sam_q_value", "tnom_q_value"]]
    lists = q.set_axis(["limma", "SAM", "TNoM"], axis=1).dropna(axis=1, how="all") <= result.fdr
    both = lists.to_numpy(int).T @ lists.to_numpy(int)
    return pd.DataFrame(both, lists.columns.rename("method"), lists.columns)


def _pictures(setting: Setting, result: MethodComparison, listed: Ints) -> list[Picture]:
    """The first two stand above the table of genes."""
    caption = (
        "Each dot is a gene. Further out is a larger change, and higher is stronger evidence. "
        "Findings are in colour, and none lies below the dashed line."
    )
    pictures = [Picture("volcano", caption, HALF, later("volcano", result))]
    caption = "The same genes by average expression (an MA plot). The grey cloud should lie level."
    pictures.append(Picture("ma", caption, HALF, later("ma", result)))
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
    shown = setting.options.group, setting.subject_column
    bars = [name for name in setting.named_columns if name not in shown]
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


def _with_contrasts(section: Section, setting: Setting) -> Section:
    """The section of the overall test, with the contrasts if there are several."""
    if not (results := setting.contrasts):
        return section
    stems = _file_stems(results)
    tables, summaries = {}, {}
    for name, result in results.items():
        tables[f"genes_{stems[name]}"] = _table_of(result, setting)
        summaries[name] = {"table": f"genes_{stems[name]}.tsv", **_summary_of(result)}
    overall = section.answer  # which, if empty, must not seem to deny the contrasts' lists
    if not setting.comparison.listed().any() and any(r.listed().any() for r in results.values()):
        level = _level_in_words(setting.criterion)
        overall = f"The overall test lists no gene {level}, but a single contrast can see more."
    paragraph = (
        "The table of genes is that of the overall test. Each contrast has a list of its own, "
        "which holds its error rate by itself. A gene that is in one list and not in another need "
        "not behave differently in the two: it may have just missed the bar."
    )
    if setting.options.contrast is None:
        paragraph += " No contrast was named, so each pair's list needs an overall finding."
    caption = "Each contrast's list. Its table of all genes is named in the last column."
    pictures = _contrasts_pictures(results, stems)
    return replace(
        section,
        answer=f"{overall} {_contrasts_answer(results)}",
        paragraphs=[*section.paragraphs, paragraph],
        pictures=[*section.pictures[:2], *pictures, *section.pictures[2:]],
        tables=section.tables | tables,
        abridged={name: table[table["significant"]] for name, table in tables.items()},
        shown=[(_overview(results, stems), caption), *section.shown],
        summary=section.summary | {"contrasts": summaries},
        methods=f"{section.methods} {_contrasts_methods(setting)}",
    )


def _file_stems(names: Iterable[str]) -> dict[str, str]:
    """Names that any file system takes, and tells apart."""
    stems: dict[str, str] = {}
    for name in names:
        plain = name.replace(" - ", "_vs_") if name.count(" - ") == 1 else name
        stem = base = re.sub(r"(?:[^\w+-]|_)+", "_", plain).strip("_")[:_LONGEST_STEM]
        count = 1
        while stem.casefold() in map(str.casefold, stems.values()):
            stem = f"{base}_{(count := count + 1)}"
        stems[name] = stem
    return stems


def _contrasts_answer(results: Contrasts[MethodComparison]) -> str:
    counts = pd.Series({name: int(result.listed().sum()) for name, result in results.items()})
    withheld = [f"{name}, {_count_of(r)}" for name, r in results.items() if r.n_withheld]
    chance = " A list is withheld where chance could have given it." if withheld else ""
    if not counts.any() and not withheld:
        return f"None of the {counted(len(counts), 'contrast')} lists a gene."
    if counts.any() and len(counts) <= _MOST_IN_ANSWER:
        each = (f"{name}, {_count_of(result)}" for name, result in results.items())
        return f"By contrast: {'; '.join(each)}.{chance}"
    most = counts.idxmax()
    longest = [f"the longest is {most}, {_count_of(results[str(most)])}"] if counts.any() else []
    parts = f"Contrasts with a list: {(counts > 0).sum()} of {len(counts)}", *longest
    return f"{'; '.join([*parts, *withheld[:_MOST_IN_ANSWER]])}.{chance}"


def _contrasts_methods(setting: Setting) -> str:
    results = setting.contrasts
    ways = " or, depending on the sizes of its groups, by ".join(
        dict.fromkeys(map(_listed_by, results.values()))
    )
    tested = f"were tested in the same model, and each was given a list at that level by {ways}"
    if setting.options.contrast:
        return f"The contrasts {', '.join(results)} {tested}."
    return f"All pairs of groups {tested}, provided that the overall test listed genes."


def _overview(results: Contrasts[MethodComparison], stems: dict[str, str]) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {}
    for name, result in results.items():
        found = result.genes()
        rows[name] = {"listed": _count_of(result), "up": "", "down": ""}
        if (change := found.get("log2_fold_change")) is not None:  # an F test has none
            rows[name] |= {"up": int((change > 0).sum()), "down": int((change < 0).sum())}
        rows[name] |= {"first": first_genes(found), "file": f"genes_{stems[name]}.tsv"}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("contrast")


def _contrasts_pictures(
    results: Contrasts[MethodComparison], stems: dict[str, str]
) -> list[Picture]:
    light = {name: _for_figures(result) for name, result in results.items()}
    volcanoes = [
        Picture(f"volcano_{stems[name]}", f"The contrast {name}.", HALF, later("volcano", result))
        for name, result in light.items()
    ]
    if len(results) < 2 or not any(result.listed().any() for result in results.values()):
        return volcanoes
    caption = (
        "How the contrasts' lists overlap (an UpSet plot). Each bar counts the genes that are in "
        "the lists dotted below it, and in no other."
    )
    size = WIDE[0], 2.9 + 0.22 * len(results)
    return [Picture("overlap", caption, size, later("overlap", light)), *volcanoes]


def _table_of(result: MethodComparison, setting: Setting) -> pd.DataFrame:
    """The table for a file. Programs rely on its order, so newer columns follow the description."""
    table = annotated(result.table, setting.dataset.genes)
    for name in table.filter(["n_samples", "fwer"]).columns:
        table[name] = table.pop(name).array
    return table


def _summary_of(result: MethodComparison) -> dict[str, Any]:
    found = result.genes()
    return {
        "method": result.method,
        "limma_adjustment": result.limma.adjustment,
        "direction": result.direction,
        "adjusted_for": result.limma.adjusted_for,
        "n_significant": len(found),
        "n_withheld": result.n_withheld,
        "too_few_samples": result.too_small,
        "higher_in": found["higher_in"].value_counts(),
        "n_by_method": _agreement(result).max(),  # its diagonal
        "top": found.index[:10],
        "notes": result.notes,
    }


def _count_of(result: MethodComparison, *verb: str) -> str:
    """The length of the list, which is never a bare 0 if it was withheld."""
    if result.n_withheld:
        return f"{counted(result.n_withheld, feature_noun(result.table))} withheld"
    return counted_features(result.table, result.listed(), *verb)


def first_genes(found: pd.DataFrame) -> str:
    """The first three findings, by symbol where they have one."""
    best = found.head(3)
    symbols = best.get("symbol", best.index)
    return ", ".join(str(i if pd.isna(s) else s) for i, s in zip(best.index, symbols, strict=True))


def _level_in_words(criterion: Criterion) -> str:
    rate = "false discovery" if criterion.error_rate == "FDR" else "family-wise error"
    return f"at a {rate} rate of {criterion.level * 100:g}%"


def _listed_by(result: MethodComparison) -> str:
    """How the error rate was held, for a paragraph of methods."""
    rate = result.criterion.error_rate
    if result.method == "SAM":
        return "SAM, which estimates that rate from permutations"
    if result.method == "TNoM":
        return f"adjusting TNoM's exact p-values (Ben-Dor et al. 2000; {ADJUSTED_BY[rate]})"
    if result.limma.adjustment != "permutations":
        return f"adjusting limma's p-values ({ADJUSTED_BY[rate]})"
    if rate == "FDR":
        return f"limma's statistic against {_PERMUTED}"
    return f"step-down maxT (Westfall and Young 1993) over {_PERMUTED}"


def _for_figures(result: MethodComparison) -> MethodComparison:
    """Without the copies of the data that other criteria need, which are slow to send on."""
    dropped: Any = None
    limma = replace(result.limma, model=dropped, null=None)
    sam = None if result.sam is None else replace(result.sam, _run=dropped)
    return replace(result, limma=limma, sam=sam)


def sample_sizes(setting: Setting, has_findings: bool) -> list[tuple[pd.DataFrame, str]]:
    """A table with its caption, if the study is small or found nothing, and can be a pilot."""
    if setting.model is None or setting.model.sides is None or setting.subject_column:
        return []
    usual = max(2, int(setting.sides.value_counts().quantile(0.5, "lower")))
    if has_findings and usual >= _SMALL_GROUP:
        return []
    sizes = [usual, *(n for n in _SIZES if n > usual)][:5]
    pilot = setting.explored, setting.sides
    given: dict[str, Any] = {"pair": setting.options.pair, "fdr": setting.fdr, "scale": "log2"}
    try:
        shares = {
            f"{fold:g}-fold": [power(*pilot, fold_change=fold, n=n, **given).power for n in sizes]
            for fold in _FOLD_CHANGES
        }
    except InputError:
        return []
    unit = "samples per group" if setting.options.pair is None else "pairs"
    caption = (
        "How many samples would find how much: of the genes that truly change by each ratio, the "
        f"share that would be found at FDR {setting.fdr:g}, given this study's noise. It assumes "
        "that 5% of the genes differ, and plain t-tests; with few samples, limma finds more."
    )
    return [(pd.DataFrame(shares, pd.Index(sizes, name=unit)).map("{:.0%}".format), caption)]
