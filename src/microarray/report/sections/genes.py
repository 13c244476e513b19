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
from microarray.differential.findings import NONE_TESTED, Contrasts, Criterion
from microarray.differential.power import power
from microarray.plot.sizes import gene_grid_size, heatmap_size
from microarray.report.content import (
    HALF,
    NO_GROUPS,
    TOO_FEW,
    WIDE,
    GeneTable,
    Picture,
    Section,
    annotated,
    later,
)
from microarray.report.curves import fitted_curves, has_curves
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
_MOST_IN_ANSWER = 3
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
    effect = f"Fold changes are {result.direction}, on the log2 scale."
    if result.limma.test == "F":
        effect = "The log2 range is a gene's highest fitted value minus its lowest."
    paragraphs = [f"{result.reason} {effect}"]
    paragraphs += [f"{method}: {note}" for method, note in result.notes.items()]
    if result.limma.correlation is not None:
        paragraphs.append(_subjects(setting, result))
    order, is_listed = result.order, result.listed()
    agreeing = f"Genes significant by both methods at FDR {result.fdr:g}; totals on the diagonal."
    further = [(agreement, agreeing)] if np.count_nonzero(np.diag(agreement)) > 1 else []
    planning = sample_sizes(setting, has_findings=not found.empty)
    section = Section(
        answer=_answer(result, found),
        paragraphs=paragraphs,
        pictures=_pictures(setting, _for_figures(result), order[is_listed[order]]),
        tables={"genes": result.table, "agreement": agreement},
        shown=planning if found.empty else [],
        folded=further if found.empty else planning + further,
        gene_table=GeneTable(result.table, order, is_listed),
        n_above_table=2 + (has_curves(setting) and not found.empty),
        summary=_summary_of(result),
        methods=_methods(setting, result),
        result=result,
    )
    section = _with_contrasts(section, setting)
    remarks = effect_of_normalisation(setting) + _turning_round(setting) + _on_min_fold(setting)
    return replace(section, answer=section.answer + remarks)


def _answer(result: MethodComparison, found: pd.DataFrame) -> str:
    if result.table["q_value"].isna().all():
        return NONE_TESTED
    level = _level_in_words(result.criterion)
    if (ratio := result.criterion.fold_change) is not None:
        level = f"by more than {ratio:g}-fold {level}"
    if result.n_withheld and result.limma.null is not None:
        p, _ = result.limma.null.check
        passing = counted(result.n_withheld, feature_noun(result.table))
        return (
            f"No gene is reported. By limma, {passing} would differ {level}, but the list is "
            f"withheld: {p:.0%} of permutations of the labels gave as strong a list."
        )
    if found.empty and result.too_small:
        return f"{TOO_FEW} to tell: no gene is significant {level}, but the power is low."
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
        answer = f"{tested} {_count_of(result, 'is', 'are')} significant {level}"
        if result.limma.test == "t":
            rising = int((found["log2_fold_change"] > 0).sum())
            answer += f": {rising:,} with a positive effect, {len(found) - rising:,} negative"
    return f"{answer}. Top genes: {first_genes(found)}."


def _subjects(setting: Setting, result: MethodComparison) -> str:
    return (
        f"Samples from the same {setting.subject_column} were modelled with a consensus "
        f"correlation of {result.limma.correlation:z.2f} (Smyth et al. 2005). Between-subject and "
        "within-subject variances were moderated separately."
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
    return (
        f"{text} Genes were selected {_level_in_words(result.criterion)} by {_listed_by(result)}."
    )


def _on_min_fold(setting: Setting) -> str:
    """Users mistake the filter for the test."""
    ratios = [step["min_fold"] for step in setting.prepared.steps if step.get("min_fold")]
    if not ratios or setting.criterion.fold_change is not None:
        return ""
    return (
        " --min-fold filters genes by their range over all samples. To test for that fold "
        f"change between the groups, use --fold-change {ratios[0]:g}."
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
        return f" Fold changes are against {first}; {option} compares with the control."
    return f" Fold changes are {controls[0]} minus {first}; {option} reverses them."


def _agreement(result: MethodComparison) -> pd.DataFrame:
    """The genes that each two methods list, by their own q-values."""
    q = result.table[["limma_q_value", "sam_q_value", "tnom_q_value"]]
    lists = q.set_axis(["limma", "SAM", "TNoM"], axis=1).dropna(axis=1, how="all") <= result.fdr
    both = lists.to_numpy(int).T @ lists.to_numpy(int)
    return pd.DataFrame(both, lists.columns.rename("method"), lists.columns)


def _pictures(setting: Setting, result: MethodComparison, listed: Ints) -> list[Picture]:
    """An F test has no direction, so its volcano gives way to any figure that has one."""
    is_f = result.limma.test == "F"
    caption = "Volcano plot. Significant genes are coloured; the dashed line is the cut-off."
    has_others = bool(setting.contrasts or len(listed))
    pictures = [Picture("volcano", caption, HALF, later("volcano", result), is_f and has_others)]
    if not is_f:
        caption = "MA plot: fold change against average expression."
        pictures.append(Picture("ma", caption, HALF, later("ma", result)))
    if len(listed):
        pictures += _listed_pictures(setting, listed)
    caption = "limma's p-values. They are uniform if no gene differs, and peak near 0 if some do."
    pictures.append(Picture("p_values", caption, HALF, later("p_values", result), folded=True))
    if result.method == "SAM":
        caption = "SAM's observed scores against those expected from permutations."
        pictures.append(Picture("sam", caption, HALF, later("sam", result.sam), folded=True))
    return pictures


def _listed_pictures(setting: Setting, listed: Ints) -> list[Picture]:
    # By position, since names may repeat.
    first, sides = setting.without_batches().take_genes(listed[:_IN_HEAT_MAP]), setting.sides
    shown = setting.options.group, setting.subject_column
    bars = [name for name in setting.named_columns if name not in shown]
    bars = [name for name in bars if first.samples[name].tolist() != sides.tolist()]
    n_mapped, n_in_grid = len(first.genes), min(len(listed), _IN_GRID)
    noun = feature_noun(setting.dataset.genes)
    caption = f"The top {counted(n_in_grid, noun)}. Each dot is a sample, and each"
    size = gene_grid_size(n_in_grid, sides.cat.categories)
    draw = later("gene_grid", first, sides, top=_IN_GRID)
    grid = Picture("top_genes", f"{caption} bar a median.", size, draw, folded=True)
    if has_curves(setting):
        draw = later("genes.fitted_curves", *fitted_curves(setting, listed[:_IN_GRID]))
        size = gene_grid_size(n_in_grid, "abc")
        grid = Picture("top_genes", f"{caption} line the fitted model.", size, draw)
    width, height = heatmap_size(n_mapped, int(sides.count()), 1 + len(bars))
    heat_map = Picture(
        "listed_heatmap",
        f"The top {counted(n_mapped, noun)}, as z-scores. They were selected on these samples, so "
        "the pattern is not independent evidence.",
        (min(width, WIDE[0]), height - 0.8),
        later("gene_heatmap", first, sides, annotations=bars or None),
    )
    return [grid, heat_map]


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
        overall = f"No gene is significant in the overall F test {level}."
    paragraph = (
        "The gene table shows the overall F test. The error rate is controlled separately for each "
        "contrast. A gene that is significant in only one of two contrasts does not necessarily "
        "behave differently in them."
    )
    if setting.options.contrast is None:
        paragraph += " Pairwise lists are reported only if the F test finds genes."
    caption = "Significant genes in each contrast."
    pictures = _contrasts_pictures(results, stems)
    return replace(
        section,
        answer=f"{overall} {_contrasts_answer(results)}",
        paragraphs=[*section.paragraphs, paragraph],
        pictures=[*pictures, *section.pictures],
        n_above_table=len(results),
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
    chance = " Lists are withheld if they fail a permutation test." if withheld else ""
    if not counts.any() and not withheld:
        return f"No gene is significant in any of the {counted(len(counts), 'contrast')}."
    if counts.any() and len(counts) <= _MOST_IN_ANSWER:
        each = (f"{name}, {_count_of(result)}" for name, result in results.items())
        return f"By contrast: {'; '.join(each)}.{chance}"
    some = f"Significant genes were found in {(counts > 0).sum()} of the {len(counts)} contrasts"
    return f"{'; '.join([some, *withheld[:_MOST_IN_ANSWER]])}.{chance}"


def _contrasts_methods(setting: Setting) -> str:
    results = setting.contrasts
    ways = " or, depending on the sizes of its groups, by ".join(
        dict.fromkeys(map(_listed_by, results.values()))
    )
    tested = f"were tested in the same model, and genes were selected at the same level by {ways}"
    if setting.options.contrast:
        return f"The contrasts {', '.join(results)} {tested}."
    return f"All pairs of groups {tested}, provided that the overall F test found genes."


def _overview(results: Contrasts[MethodComparison], stems: dict[str, str]) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {}
    for name, result in results.items():
        found = result.genes()
        rows[name] = {"listed": _count_of(result), "up": "", "down": ""}
        if (change := found.get("log2_fold_change")) is not None:  # an F test has none
            rows[name] |= {"up": int((change > 0).sum()), "down": int((change < 0).sum())}
        rows[name] |= {"top_genes": first_genes(found), "file": f"genes_{stems[name]}.tsv"}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("contrast")


def _contrasts_pictures(
    results: Contrasts[MethodComparison], stems: dict[str, str]
) -> list[Picture]:
    light = {name: _for_figures(result) for name, result in results.items()}
    volcanoes = [
        Picture(
            f"volcano_{stems[name]}", f"Volcano plot of {name}.", HALF, later("volcano", result)
        )
        for name, result in light.items()
    ]
    if len(results) < 2 or not any(result.listed().any() for result in results.values()):
        return volcanoes
    caption = (
        "Overlap of the contrasts' significant genes (UpSet plot). Each bar counts the genes found "
        "in exactly the contrasts marked below it."
    )
    size = WIDE[0], 2.9 + 0.22 * len(results)
    return [*volcanoes, Picture("overlap", caption, size, later("overlap", light), folded=True)]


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
    symbols = zip(found.index, found.get("symbol", found.index), strict=True)
    return ", ".join([*dict.fromkeys(str(i if pd.isna(s) else s) for i, s in symbols)][:3])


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
    pilot = setting.explored(), setting.sides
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
        "Power by sample size: the share of genes with each true fold change that would be found "
        f"at FDR {setting.fdr:g}, given this study's variances. It assumes that 5% of genes "
        "differ, and ordinary t-tests; limma has more power in small studies."
    )
    return [(pd.DataFrame(shares, pd.Index(sizes, name=unit)).map("{:.0%}".format), caption)]
