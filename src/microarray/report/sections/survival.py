"""Which genes go with survival? And do the groups, or the discovered partitions?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.errors import InputError
from microarray.core.features import counted_features, feature_noun
from microarray.differential.findings import Criterion
from microarray.differential.sam import sam
from microarray.differential.survival import FEW_EVENTS, cox
from microarray.report.content import HALF, WIDE, GeneTable, Picture, Section, annotated, later
from microarray.report.sections.genes import ADJUSTED_BY, first_genes
from microarray.report.setting import Setting
from microarray.stats.multiple_testing import adjust
from microarray.stats.survival import LogRank, Survival, as_survival, log_rank

TABLES = ["survival_genes", "listed_genes"]
_GENES_DRAWN = 3
_PERMUTATIONS = 9_999
_LOG_RANK = f"the log-rank test (Mantel 1966), against {_PERMUTATIONS:,} permutations"
TICKS = "Bands are 95% confidence intervals, and a tick marks a censored time."
CURVES = 5.4, 4.4  # inches
_VOLCANO = "Volcano plot of the Cox models. Significant genes are coloured."


def outcomes(setting: Setting) -> Survival:
    """The patients who have a time, an outcome and all that is adjusted for."""
    options = setting.options
    terms: dict[str, Any] = {"covariates": options.covariates, "batch": options.batch}
    return as_survival(setting.dataset, **options.times, **terms)


def build(setting: Setting) -> Section:
    dataset, options, run = setting.dataset, setting.options, setting.run
    survival, times = outcomes(setting), options.times
    n, n_events = len(survival.time), int(survival.event.sum())
    terms: dict[str, Any] = {"covariates": options.covariate_names, "batch": options.batch}
    result = cox(dataset, **times, **terms, n_jobs=run["n_jobs"])
    adjusted = ", ".join(result.attrs["adjusted_for"])
    level = setting.criterion.level
    fdr, fwer = (level, None) if setting.criterion.error_rate == "FDR" else (None, level)
    table, criterion, listed = result.selection(fdr, fwer, None)
    table = table.drop(columns="symbol", errors="ignore").assign(significant=listed)
    methods = (
        f"Each gene was fitted in a proportional-hazards model (Cox 1972) of {survival.time_name} "
        f"({n_events:,} events among {n:,}){f', adjusted for {adjusted},' if adjusted else ''} "
        "with tied times as in Efron 1977, and tested by the likelihood ratio."
    )
    if n_events < FEW_EVENTS:
        methods += " With so few events, the larger of that p-value and the score test's was used."
    methods += f" Genes were selected at {criterion} ({ADJUSTED_BY[criterion.error_rate]})."
    if not adjusted:  # SAM can't adjust
        table["sam_q_value"] = sam(dataset, **times, **run).table["q_value"].array
        methods += " SAM (Tusher et al. 2001) was run on the censored times for comparison."
    methods += " Curves are those of Kaplan and Meier 1958."
    order = np.lexsort((table["p_value"], table[criterion.column]))
    genes = GeneTable(annotated(table, dataset.genes), order, listed)

    units = "samples" if n == len(survival.subjects) else "subjects, each the mean of its samples"
    paragraphs = [
        f"Each gene has a Cox model of {survival.time_name!r}, on {n:,} {units}, of which "
        f"{n_events:,} had the event. A log hazard ratio above 0 means that higher expression is "
        "associated with higher risk; 0.69 is twice the hazard per doubling of expression."
    ]
    if adjusted:
        paragraphs.append(f"The models are adjusted for {adjusted}; the curves are not.")
    found = genes.findings
    first = found.head(10).filter(["symbol", "log_hazard_ratio", "ci_low", "ci_high", "q_value"])
    volcano = Picture(
        "survival_volcano", _VOLCANO, HALF, later("volcano", result, fdr=fdr, fwer=fwer)
    )
    section = Section(
        answer=f"{_answer(genes, criterion)} {survival.coding} That gives {n_events:,} events. "
        f"{survival.left_out}".strip(),
        paragraphs=paragraphs,
        pictures=[volcano, _gene_curves(setting, genes)],
        # The page's searchable table is that of the groups, if there are any.
        shown=[] if setting.model is None or found.empty else [(first, "The top genes.")],
        tables={"survival_genes": genes.table},
        summary={
            "time": times["time"],
            "event": times["event"],
            "coding": survival.coding,
            "n": n,
            "n_events": n_events,
            "n_left_out": survival.study.n_unlabelled,
            "adjusted_for": result.attrs["adjusted_for"],
            "n_significant": len(found),
            "top": found.index[:10],
        },
        methods=methods,
        gene_table=genes,
        result=result,
    )
    return with_log_rank(section, setting, setting.labels, "groups", "groups")


def _answer(genes: GeneTable, criterion: Criterion) -> str:
    if (found := genes.findings).empty:
        return f"No {feature_noun(genes.table)} is associated with survival at {criterion}."
    earlier = int((found["statistic"] > 0).sum())
    return (
        f"{counted_features(genes.table, genes.listed, 'is', 'are')} associated with survival at "
        f"{criterion} (Cox models): {earlier:,} with higher risk, {len(found) - earlier:,} with "
        f"lower risk. Top genes: {first_genes(found)}."
    )


def _curves(setting: Setting, name: str, whose: str, labels: pd.Series | None = None) -> Picture:
    draw = later("kaplan_meier", setting.dataset, labels, **setting.options.times)
    test = (
        " This p-value is from the chi-squared distribution, and may be too low for a small group."
    )
    caption = f"Kaplan–Meier curves of {whose}. {TICKS}{'' if labels is None else test}"
    return Picture(name, caption, CURVES, draw)


def _gene_curves(setting: Setting, genes: GeneTable) -> Picture:
    if not len(first := genes.order[genes.listed[genes.order]][:_GENES_DRAWN]):
        return _curves(setting, "survival", "all samples")
    shown = setting.dataset.take_genes(first)  # by position, since names may repeat
    draw = later("survival.kaplan_meier_row", shown, **setting.options.times)
    caption = (
        "Kaplan–Meier curves of the top genes, with the samples split at each gene's median. "
        "These genes were chosen on the same data, so the curves, p-values and hazard ratios are "
        f"optimistic. {TICKS}"
    )
    return Picture("survival_top_genes", caption, WIDE if first[1:].size else CURVES, draw)


def with_log_rank(
    section: Section, setting: Setting, labels: pd.Series | None, noun: str, key: str
) -> Section:
    """Add a test and curves of the groups or the subtypes. `key` is the summary's for the test."""
    if labels is None or (compared := _compared(setting, labels)) is None:
        return section
    labels, test = compared
    verb = "differ" if (p := test.permutation_p_value) <= 0.05 else "do not differ significantly"
    answer = f"The {noun} {verb} in survival (log-rank p = {p:.2g} by permutation, {_sizes(test)})."
    caption = "Observed events, and those expected under equal survival."
    return replace(
        section,
        answer=f"{section.answer} {answer}",
        pictures=[*section.pictures, _curves(setting, f"survival_{noun}", f"the {noun}", labels)],
        folded=[*section.folded, (test.table, caption)],
        summary=section.summary | {key: _facts(test)},
        methods=f"{section.methods} The {noun} were compared by {_LOG_RANK}.",
    )


def with_survival(section: Section, setting: Setting, partitions: pd.DataFrame) -> Section:
    """Add to the discovery section a log-rank test of each column of `partitions`."""
    compared = {name: _compared(setting, column) for name, column in partitions.items()}
    tests = {name: both for name, both in compared.items() if both is not None}
    if not tests:
        return section
    table = pd.DataFrame([_facts(test) for _, test in tests.values()], list(tests))
    table["fwer"] = adjust(table["permutation_p_value"].to_numpy(), "holm")
    table.index.name, pictures = "partition", []
    answer = "Survival does not differ significantly between the classes of any partition."
    if len(differing := table.index[table["fwer"] <= 0.05]):
        splits = " and ".join(f"partition {name} ({_sizes(tests[name][1])})" for name in differing)
        answer = f"By the log-rank test, survival differs between the classes of {splits}."
        best = table["permutation_p_value"].idxmin()
        classes = tests[best][0].map("class {:.0f}".format, na_action="ignore")
        pictures = [_curves(setting, "partition_survival", f"partition {best}'s classes", classes)]
    caption = (
        "The log-rank test of each partition's classes. The search did not use survival. The last "
        "column is adjusted for small classes and for the number of partitions."
    )
    return replace(
        section,
        answer=f"{section.answer} {answer}",
        pictures=[*section.pictures, *pictures],
        tables=section.tables | {"partition_survival": table},
        folded=[*section.folded, (table.drop(columns="df"), caption)],
        summary=section.summary | {"survival": table.reset_index().to_dict("records")},
        methods=f"{section.methods} Survival was compared between each partition's classes by "
        f"{_LOG_RANK}, with Holm's adjustment.",
    )


def _compared(setting: Setting, labels: pd.Series) -> tuple[pd.Series, LogRank] | None:
    """The test of the subjects that lie in one class, if they make two classes or more."""
    dataset, times = setting.dataset, setting.options.times
    if times["subject"] is not None:
        subjects = dataset.samples[times["subject"]].to_numpy()
        labels = labels.where(labels.groupby(subjects).transform("nunique", dropna=False) == 1)
    rng = setting.run["rng"]
    try:
        return labels, log_rank(dataset, labels, **times, permutations=_PERMUTATIONS, rng=rng)
    except InputError:  # The times were checked, so these labels make no groups among them.
        return None


def _sizes(test: LogRank) -> str:
    return f"{' against '.join(map(str, test.table['n']))} patients"


def _facts(test: LogRank) -> dict[str, float]:
    names = "statistic", "df", "p_value", "permutation_p_value"
    return {name: getattr(test, name) for name in names}
