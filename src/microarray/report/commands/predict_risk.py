"""``microarray predict`` with a risk score: new patients' scores, and their validation."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.classification.risk_evaluation import validate
from microarray.classification.risk_model import RiskModel
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.preprocessing.new_samples import STANDARDIZED
from microarray.report.content import Caution, Heading, Output, Page, Section
from microarray.report.sections.risk_score import risk_curves, risk_facts
from microarray.stats.survival import as_survival

_MOST_SAMPLES_SHOWN = 10
_HEADINGS = {
    "validation": Heading("predict", "Against the outcomes", "Does the score predict outcome?"),
    "scores": Heading("predict", "The scores", "What is each patient's risk?"),
}
_PAIRS = (
    "{} from the training samples in genes, units or values, as with another platform. So the "
    "model's rule of gene pairs was used, whose scores have units of their own. In the training "
    "study it gave {:.0%} of held-out patients the model's own risk group. A platform can shift "
    "all scores, so their order is more reliable than the groups."
)


def run(
    model: RiskModel, dataset: Dataset, outcome: dict[str, Any] | None, allowed: dict[str, bool]
) -> Output:
    """`outcome` has the options of a validation, and `allowed` those of `RiskModel.table`."""
    table = model.table(dataset, **allowed).rename_axis("sample")
    counts, rules = table["risk_group"].value_counts(sort=False), table["rule"].value_counts()
    cut, shown = model.estimator.cut_, table[["score", "risk_group", "rule", "missing_genes"]]
    scores = Section(
        answer=f"Of {counted(len(table), 'sample')}, {counts['high risk']:,} are at high risk and "
        f"{counts['low risk']:,} at low risk, by the training study's cut of {cut:.3g}.",
        shown=[(shown, "A higher score means an earlier event.")],
    )
    summary = {"cut": cut, "risk_groups": counts, "rules": rules}
    cautions = [STANDARDIZED] * allowed["standardize"] + _cautions(model, table)
    lines, sections = [scores.answer, *cautions], {"scores": scores}
    if len(table) <= _MOST_SAMPLES_SHOWN:
        called = table.dropna(subset="score").itertuples()
        lines[1:1] = [f"  {row.Index}: {row.risk_group} ({row.score:.3g})" for row in called]
    if outcome:
        tested = _validation(dataset, table, **outcome)
        sections = {"validation": tested} | sections
        lines.append(tested.answer)
        summary["validation"] = tested.summary
    page = Page(
        title="Risk scores",
        description=f"The model is a risk score of {counted(len(model.genes), 'gene')}.",
        cautions=[Caution("prediction", text) for text in cautions],
        headings=_HEADINGS,
        sections=sections,
        methods=f"The samples were scored by a model saved by microarray {model.version}."
        + " Concordance is that of Harrell et al. 1982." * bool(outcome),
    )
    pictures = [picture for section in sections.values() for picture in section.pictures]
    return Output("predict", summary, {"predictions": table}, pictures, lines=lines, page=page)


def _validation(dataset: Dataset, table: pd.DataFrame, survival: Any, **options: Any) -> Section:
    if table["score"].isna().all():
        raise InputError("No sample is like the training samples, so none has a score to validate.")
    # The scores of two rules can't be ranked together.
    rows = np.flatnonzero(table["rule"] == table["rule"].mode()[0])
    survival = as_survival(dataset.take_samples(rows), *survival, **options)
    used = table.iloc[rows[survival.study.labelled]]
    result = validate(survival, used["score"].to_numpy(), used["risk_group"].cat.codes.to_numpy())
    answer = f"{result!r} Unadjusted, the hazard ratio per SD is {result.hazard_ratio}."
    if others := len(table) - len(rows):
        answer += f" Not counted: {counted(others, 'sample')} with no score, or another rule's."
    whose = "The cut between them is the training study's."
    return Section(
        answer=f"{answer} {survival.coding}",
        pictures=[risk_curves(result.table, survival.time_name, whose, None)],
        summary=risk_facts(result),
    )


def _cautions(model: RiskModel, table: pd.DataFrame) -> list[str]:
    lines, is_paired, is_scored = [], table["rule"] == "pairs", table["score"].notna()
    if model.transfer and is_paired.any():
        which = "The samples" if is_paired.all() else listed(table.index[is_paired])
        lines.append(_PAIRS.format(f"{which} differ", 1 - model.transfer.rule.error))
    if (lacking := table["missing_genes"][is_scored & ~is_paired].median()) > len(model.genes) / 20:
        lines.append(f"A typical sample lacks {lacking:,.0f} of the {len(model.genes):,} genes.")
    if (doubtful := is_scored & table["unlike_training"]).any():
        lines.append(f"Unlike the training samples, so in doubt: {listed(table.index[doubtful])}.")
    if not is_scored.all():
        lines.append(
            "Not scored, for too few genes or for values unlike the training samples' "
            f"(--allow-unlike overrides the second): {listed(table.index[~is_scored])}."
        )
    return lines
