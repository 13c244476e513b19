"""Is there any signal?"""

import pandas as pd

from microarray import plot
from microarray.errors import InputError, counted, listed
from microarray.report.content import NO_GROUPS, WIDE, Picture, Section, not_applicable
from microarray.report.setting import Setting


def build(setting: Setting) -> Section:
    if setting.group is None:
        return NO_GROUPS
    try:
        result = setting.abundance
    except InputError as error:
        return not_applicable(f"The test can't be made. {error}")
    blocks = f" inside each {' and '.join(setting.block_columns)}" * bool(setting.block_columns)
    answer = result.sentence
    if is_overruled(setting):
        answer = (
            f"TNoM, which can't adjust for {listed(setting.adjusted_for)}, does not show signal "
            f"(permutation p = {result.p_value:.2g}), but the adjusted comparison finds "
            f"{counted(len(setting.comparison.genes()), 'gene')}."
        )
    peak = result.table.iloc[result.threshold]
    paragraphs = [
        "A gene's TNoM score is the number of samples that its best single threshold puts in the "
        f"wrong group. For {result.target} against {result.others}, the excess is most surprising "
        f"at a score of {result.threshold} or less: {counted(int(peak['observed']), 'gene')}, "
        f"where chance would give {peak['expected']:.4g}. Genes go up and down together, so the "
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
    return Section(
        answer=answer,
        paragraphs=paragraphs,
        pictures=[
            Picture("overabundance", caption, WIDE, lambda ax: plot.overabundance(result, ax=ax))
        ],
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
            f"{'all ' * result.exact}{result.permutations:,} permutations of the labels{blocks}."
        ),
        result=result,
    )


def is_overruled(setting: Setting) -> bool:
    """Differences between patients or batches can hide from TNoM what an adjusted test sees."""
    return (
        bool(setting.adjusted_for)
        and setting.abundance.verdict != "signal"
        and not setting.comparison.genes().empty
    )


def lacks_signal(setting: Setting) -> bool:
    """Whether a test that was fit to find signal found none."""
    try:
        return setting.abundance.verdict == "no evidence" and not is_overruled(setting)
    except InputError:
        return False
