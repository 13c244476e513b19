"""Is there any signal?"""

import pandas as pd

from microarray.core.errors import InputError, about, counted, listed
from microarray.core.features import counted_features, feature_noun
from microarray.report.content import NO_GROUPS, WIDE, Picture, Section, later, not_applicable
from microarray.report.setting import Setting

TABLES = ["overabundance"]


def build(setting: Setting) -> Section:
    if setting.labels is None:
        return NO_GROUPS
    try:
        result = setting.abundance
    except InputError as error:
        return not_applicable(f"The test could not be run. {error}")
    count = f"{'all ' if result.exact else ''}{result.permutations:,}"
    blocks = f" within each {' and '.join(setting.block_columns)}" if setting.block_columns else ""
    if (subject := setting.subject_column) is not None:
        blocks += f", after averaging the replicates of each {subject}"
    answer = _answer(setting)
    peak, noun = result.table.iloc[result.threshold], feature_noun(result.tnom)
    paragraphs = [
        "A gene's TNoM score is the number of samples that its best threshold misclassifies. For "
        f"{result.target} against {result.others}, the excess is greatest at a score of "
        f"{result.threshold} or less: {counted(int(peak['observed']), noun)}, against "
        f"{about(peak['expected'])} expected by chance. Because genes are correlated, the p-value "
        f"comes from permuting the labels{blocks}."
    ]
    if result.caveat:
        paragraphs.append(result.caveat)
    if len(result.tables) > 1:
        paragraphs.append(
            "Each class was compared with the rest. The figure shows the strongest comparison, and "
            "the p-value is adjusted for that choice."
        )
    if unblocked := [name for name in setting.adjusted_for if name not in setting.block_columns]:
        paragraphs.append(f"This test is not adjusted for {listed(unblocked)}.")
    caption = (
        "Left: the number of genes with each TNoM score or better, observed and under permutation. "
        "Right: the excess as a binomial surprise, with its maximum circled."
    )
    picture = Picture("overabundance", caption, WIDE, later("overabundance", result))
    can_tell = result.verdict != "too few samples"
    return Section(
        answer=answer,
        paragraphs=paragraphs if can_tell else [],
        pictures=[picture] if can_tell else [],
        tables={"overabundance": pd.concat(result.tables, names=["class"])},
        summary={
            "verdict": result.verdict,
            "p_value": result.p_value,
            "permutations": result.permutations,
            "exact": result.exact,
            "blocks": setting.block_columns,
            "target": result.target,
            "threshold": result.threshold,
            "surprise": result.surprise,
            "observed": int(peak["observed"]),
            "expected": peak["expected"],
            "n_tnom_genes": len(result.genes(setting.fdr)),
        },
        methods=(
            "Genes were scored by TNoM, with exact p-values (Ben-Dor et al. 2000). The "
            "overabundance of informative genes was measured by the greatest binomial surprise "
            "(Ben-Dor et al. 2001) over the scores with p ≤ 0.001 and score 0, and tested against "
            f"{count} permutations of the labels{blocks}."
        ),
        result=result,
    )


def _answer(setting: Setting) -> str:
    """The verdict, unless it would deny the genes that the report presents."""
    result = setting.abundance
    if result.verdict == "signal":
        return result.sentence
    lists = (c for c in (setting.comparison, *setting.contrasts.values()) if c.listed().any())
    if (found := next(lists, None)) is None:
        return result.sentence
    p = f"permutation p = {result.p_value:.2g}"
    genes = counted_features(found.table, found.listed())
    if setting.adjusted_for:
        # Differences between patients or batches can hide from TNoM what an adjusted test sees.
        return (
            f"Yes, {genes} after adjustment for {listed(setting.adjusted_for)}. The unadjusted "
            f"overabundance test is not significant ({p})."
        )
    if result.verdict == "no evidence":
        return (
            f"Yes, in {genes}, by {found.method}. The overabundance test, which can miss few or "
            f"small changes, is not significant ({p})."
        )
    return (
        f"{result.verdict.capitalize()} for the overabundance test ({p}), but {found.method} finds "
        f"{genes}."
    )
