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
        return not_applicable(f"The test can't be made. {error}")
    count = f"{'all ' if result.exact else ''}{result.permutations:,}"
    blocks = f" inside each {' and '.join(setting.block_columns)}" if setting.block_columns else ""
    if (subject := setting.subject_column) is not None:
        blocks += f", on the mean of each {subject}'s samples in a group, keeping each whole"
    answer = _answer(setting)
    peak, noun = result.table.iloc[result.threshold], feature_noun(result.tnom)
    paragraphs = [
        "A gene's TNoM score is the number of samples that its best single threshold puts in the "
        f"wrong group. For {result.target} against {result.others}, the excess is most surprising "
        f"at a score of {result.threshold} or less: {counted(int(peak['observed']), noun)}, "
        f"where chance would give {about(peak['expected'])}. Genes go up and down together, so the "
        f"surprise is only a score. The p-value comes from shuffling the labels{blocks}."
    ]
    if result.caveat:
        paragraphs.append(result.caveat)
    if len(result.tables) > 1:
        paragraphs.append(
            "Each class was set against the rest. The figure shows the strongest, and the p-value "
            "allows for that choice."
        )
    if unblocked := [name for name in setting.adjusted_for if name not in setting.block_columns]:
        paragraphs.append(f"This test is not adjusted for {listed(unblocked)}.")
    caption = (
        "Left: signal shows as observed counts above the grey band of shuffled labels, at low "
        "scores. Right: how far each count is beyond what is expected, with the greatest ringed."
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
            f"TNoM, which can't adjust for {listed(setting.adjusted_for)}, does not show signal "
            f"({p}), but the adjusted comparison finds {genes}."
        )
    if result.verdict == "no evidence":
        return (
            f"There is in {genes}, by {found.method}. There is no overall excess of "
            f"genes that separate the groups ({p}), but a count can miss few or small changes."
        )
    return (
        f"{result.verdict.capitalize()} to tell by counting the genes that separate the groups "
        f"({p}), but {found.method}, which weighs their differences, finds {genes}."
    )
