"""Can outcome be predicted? ``microarray classify --survival`` also saves the risk score."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from microarray.classification.choices import MODEL_FILE
from microarray.classification.evaluate import evaluate
from microarray.classification.model_file import save_model
from microarray.classification.risk_evaluation import RiskEvaluation
from microarray.classification.risk_score import RiskScore
from microarray.classification.selection import ExpressedGenes
from microarray.core.errors import InputError
from microarray.core.kinds import like
from microarray.report import content
from microarray.report.content import Picture, Section, later
from microarray.report.sections.survival import CURVES, TICKS, outcomes
from microarray.report.setting import Setting
from microarray.stats.sequential import USUAL_DRAWS
from microarray.stats.survival import Estimate

TABLES = ["risk_scores", "risk_genes"]
FILES = [MODEL_FILE]  # of the command
_GENES_LISTED, _FEW_EVENTS, _LEVEL = 10, 10, 0.05
_SHARE_WITH_READS = 0.25


def build(
    setting: Setting, saves: bool = False, permutations: int | None = None, **folds: Any
) -> Section:
    """The arguments are the command's options."""
    permutations = USUAL_DRAWS if permutations is None else permutations
    prepared, dataset, options = setting.prepared, setting.dataset, setting.options
    steps = [step for _, step in prepared.preparation.sklearn_steps(prepared.raw)]
    if prepared.counts is not None:
        steps.append(reads := ExpressedGenes(_SHARE_WITH_READS))
        dataset = like(dataset, reads.fit(values := dataset.X.to_numpy()).transform(values))
    test: dict[str, Any] = {**options.times, **folds, **setting.run}
    test |= {"covariates": options.covariates, "batch": options.batch, "permutations": permutations}
    try:
        result = evaluate(make_pipeline(*steps, RiskScore()), prepared.raw, **test)
        model = RiskScore().fit(dataset, **options.times)
    except InputError as error:
        return content.not_applicable(f"No risk score could be tested. {error}")

    survival, used = outcomes(setting), np.flatnonzero(model.support_)[model.gene_order_]
    genes = content.annotated(model.genes_, dataset.genes.iloc[used])
    predicts = result.p_value is not None and result.p_value <= _LEVEL
    opening = "Yes, better than chance" if predicts else "No better than chance"
    if not predicts and survival.event.sum() < _FEW_EVENTS:
        opening = "Too few events to tell"
    if 1 / (permutations + 1) > _LEVEL:
        opening = "Too few permutations to tell" if permutations else "Not tested against chance"
    how = (
        "A risk score, from a Cox model with a ridge penalty, was tested by "
        f"{result.n_folds}-fold cross-validation. The preparation, the weights, the penalty and "
        "the cut between low and high risk were learned from each fold's training patients. "
        "Concordance (Harrell et al. 1982) was counted among patients of one fold"
        f"{f' and one {options.batch}' if options.batch else ''}."
    )
    reading = (
        "C is the share of pairs of patients in which the one with the higher score had the event "
        "first; 0.5 is guessing. The hazard ratio per standard deviation of the held-out score is "
        f"{result.hazard_ratio}."
    )
    caption = (
        f"The {min(len(genes), _GENES_LISTED)} largest of the model's {len(genes):,} weights, per "
        "standard deviation. A weight above 0 means higher risk. All are in risk_genes.tsv."
    )
    p = "" if result.p_value is None else f", permutation p = {result.p_value:.2g}"
    note = (
        f"Held out: C = {result.concordance.value:.2f}{p}\nHazard ratio {result.group_hazard_ratio}"
    )
    whose = "Each patient was assigned by a model that had not seen that patient."
    summary = risk_facts(result) | {"coding": survival.coding, "permutations": permutations}
    summary |= {"n_folds": result.n_folds, "repeats": result.repeats}
    if saves:
        tuned = {"penalty": model.penalty_, "cut": model.cut_}
        saved = {"file": MODEL_FILE, "n_genes": len(genes), **tuned}
        summary = {"survival": options.survival, "evaluation": summary, "model": saved}
    return Section(
        answer=f"{opening}: {result!r}{f' {survival.coding}' * saves}",
        paragraphs=[how, reading],
        pictures=[risk_curves(result.table, survival.time_name, whose, note)],
        tables={"risk_scores": result.table.rename_axis("sample"), "risk_genes": genes},
        files={MODEL_FILE: partial(save_model, model, recipe=prepared.recipe)} if saves else {},
        shown=[(content.by_symbol(genes.head(_GENES_LISTED)), caption)] if predicts else [],
        summary=summary,
        methods=f"{how} Its p-value is from {permutations:,} permutations of the outcomes. "
        "Standard errors were multiplied by √2, since held-out scores are not independent.",
        result=result,
    )


def risk_curves(table: pd.DataFrame, time_name: str, whose: str, note: str | None) -> Picture:
    """The curves of the risk groups in a `RiskEvaluation`'s table."""
    table = table.reset_index(drop=True)
    times = {"time": table["time"].rename(time_name), "event": table["event"]}
    draw = later("kaplan_meier", table[["score"]], table["risk_group"], **times, note=note)
    caption = f"Kaplan–Meier curves of the risk groups. {whose} {TICKS}"
    return Picture("risk_groups", caption, CURVES, draw)


def risk_facts(result: RiskEvaluation) -> dict[str, Any]:
    """For ``summary.json``."""
    names = "concordance p_value hazard_ratio group_hazard_ratio adjusted_for"
    names += " adjusted_hazard_ratio added_p_value n_left_out"
    facts = {name: getattr(result, name) for name in names.split()}
    facts |= {"n": len(result.table), "n_events": int(result.table["event"].sum())}
    return {k: v._asdict() if isinstance(v, Estimate) else v for k, v in facts.items()}
