"""How well can a new sample be classified? ``microarray classify`` adds choices, and saves it."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from microarray.classification.calibration import calibration_factor
from microarray.classification.centroids import (
    CentroidClassifier,
    ShrunkenCentroids,
    ShrunkenCentroidsCV,
)
from microarray.classification.choices import MODEL_FILE
from microarray.classification.evaluate import evaluate, fit_classifier
from microarray.classification.evaluation import Evaluation
from microarray.classification.model_file import SVM_SETTINGS, save_model
from microarray.classification.pairs import TopScoringPairs
from microarray.classification.pipelines import chosen_genes
from microarray.classification.roc import Roc
from microarray.classification.selection import ExpressedGenes, SelectGenes
from microarray.classification.svm import SVM
from microarray.core.errors import InputError, counted, listed
from microarray.core.features import feature_noun
from microarray.core.kinds import like
from microarray.core.matrix import as_matrix
from microarray.core.subsample import subsample
from microarray.plot.sizes import centroids_size, confusion_size
from microarray.preprocessing.collapse import Collapse
from microarray.preprocessing.filter import Filter
from microarray.report import content
from microarray.report.content import HALF, Picture, Section, later
from microarray.report.setting import Setting
from microarray.stats.sequential import USUAL_DRAWS

TABLES = ["predictions", "confusion", "classifier_genes"]
FILES = [MODEL_FILE, "genes.tsv", "threshold_path.tsv"]  # of the command
_GENES_SHOWN, _GENES_LISTED = 25, 10
_LEVEL = 0.05
# In a report. So many give the error to within three points, and the command takes all.
_MOST_SAMPLES = 1000
_MOST_GENES = 100_000  # in a report: more than a genome has, but a part of its methylation sites
_REPORTED = "roc", "confusion"  # The other figures come with the command's saved model.
_FACTS = (
    "error balanced_error baseline uncorrected_error p_value exact too_few_samples n_folds repeats"
)
_METHODS = {
    "centroids": "Nearest shrunken centroids (Tibshirani et al. 2002)",
    "svm": "Support vector machines",
    "pairs": "Top-scoring pairs of genes (after Geman et al. 2004)",
}
_CAPTIONS = {
    "roc": "ROC curve of the held-out samples. The dotted line is chance.",
    "confusion": "Confusion matrix of the held-out samples.",
}


def build(
    setting: Setting,
    cv: Any = None,
    repeats: int = 1,
    permutations: int | None = None,
    **choices: Any,
) -> Section:
    """The arguments are the command's options, of which `choices` describe the classifier."""
    if setting.labels is None or (design := setting.design) is None:
        return content.NO_GROUPS
    prepared, dataset, classes = setting.prepared, setting.dataset, setting.sides
    raw, units = prepared.raw, design.pairs if design.subjects is None else design.subjects
    subjects, note = None if units is None else design.study.for_all(units), ""
    steps = [step for _, step in prepared.preparation.sklearn_steps(raw)]
    rows = None
    if not choices and len(labelled := np.flatnonzero(classes.notna())) > _MOST_SAMPLES:
        whose = None if subjects is None else np.asarray(subjects)[labelled]
        codes = pd.factorize(classes)[0][labelled]
        rows = labelled[subsample(len(labelled), _MOST_SAMPLES, codes, whose)]
        raw, classes = raw.take_samples(rows), classes.iloc[rows]
        subjects = None if subjects is None else np.asarray(subjects)[rows]
        note = f" A random subsample of {len(rows):,} samples was used."
    if (
        not choices
        and len(dataset.genes) > _MOST_GENES
        and not prepared.recipe.has(Collapse, Filter)
    ):
        kept = Filter(top=_MOST_GENES).fit(as_matrix(dataset).values).kept_
        raw, dataset = raw.take_genes(kept), dataset.take_genes(kept)
        which = counted(len(kept), f"most variable {feature_noun(dataset.genes)}")
        note += f" The {which} were used, which were chosen without the labels."
    if prepared.counts is not None:
        steps.append(reads := ExpressedGenes(classes.value_counts(normalize=True).min()))
    learners = _learners(setting.run["rng"] % 2**32, **choices)
    related: dict[str, Any] = {"subject": subjects, "batch": setting.options.batch}
    test: dict[str, Any] = {"cv": cv, "repeats": repeats, "permutations": permutations}
    if permutations is None:
        test |= {"permutations": USUAL_DRAWS, "stop_early": True}
    tests_itself = isinstance(learners[0], ShrunkenCentroidsCV | TopScoringPairs)
    test |= {"nested": not tests_itself, **related, **setting.run}
    try:
        result = evaluate(make_pipeline(*steps, *learners), raw, classes, **test)
        dataset = dataset if rows is None else dataset.take_samples(rows)
        if prepared.counts is not None:
            dataset = like(dataset, reads.fit(values := dataset.X.to_numpy()).transform(values))
        model = fit_classifier(make_pipeline(*learners), dataset, classes, **related)
    except InputError as error:
        return content.not_applicable(f"No classifier could be tested. {error}")

    is_svm, is_pairs = isinstance(model[-1], SVM), isinstance(model[-1], TopScoringPairs)
    if not tests_itself and result.probabilities is not None:
        _calibrate(model[-1], result.probabilities, result.labels)
    used = np.flatnonzero(chosen_genes(model, dataset.X.columns))[model[-1].gene_order_]
    genes = model[-1].genes_.add_prefix("weight_" if is_svm else "score_")
    genes = content.annotated(genes.set_axis(dataset.genes.index[used]), dataset.genes.iloc[used])
    has_signature = len(genes) > 0 and _beats_chance(result)
    caption = (
        f"The model's top genes; classifier_genes.tsv has all {len(genes):,}. A score above 0 "
        "means higher in that class."
    )
    how = _procedure(setting, result, choices.get("method", "centroids")) + note
    facts = {name: getattr(result, name) for name in _FACTS.split()}
    facts["permutations"] = len(result.null_errors)
    curves = {} if is_svm else result.roc()
    auc = {label: {"auc": c.auc, "low": c.low, "high": c.high} for label, c in curves.items()}
    least = " at the best threshold" * isinstance(learners[0], ShrunkenCentroidsCV)
    stopping = ", with sequential stopping" if permutations is None and not result.exact else ""
    section = Section(
        answer=_answer(result) + note,
        paragraphs=[how, _outlook(setting, result, len(genes))],
        pictures=_pictures(setting, result, model[-1], curves),
        tables={"predictions": result.table.rename_axis("sample"), "confusion": result.confusion},
        shown=[(content.by_symbol(genes.head(_GENES_LISTED)), caption)] if has_signature else [],
        summary=facts | {"auc": auc, "n_genes": len(genes)},
        methods=f"{how} For the p-value, the cross-validated balanced error{least} was compared "
        f"with that of {len(result.null_errors):,} permutations of the labels{stopping}. The AUC "
        "has a score interval (Newcombe 2006).",
        result=result,
    )
    if not choices:
        section.tables["classifier_genes"] = genes
        section.pictures[:] = [picture for picture in section.pictures if picture.name in _REPORTED]
        return replace(section, paragraphs=[], pictures=[]) if result.too_few_samples else section

    section.tables["genes"] = genes.assign(fold_frequency=_frequency(setting, result)[used])
    if isinstance(model[-1], ShrunkenCentroidsCV):
        section.tables["threshold_path"] = model[-1].path_
    section.files[MODEL_FILE] = partial(save_model, model, recipe=prepared.recipe)
    settings = SVM_SETTINGS if is_svm else [] if is_pairs else ["threshold"]
    tuned = {name: getattr(model[-1], f"{name}_") for name in settings}
    summary = {
        "group": setting.options.group,
        "blocks": setting.options.subject,
        "classes": result.labels.value_counts(sort=False).sort_index(),
        "n_unlabelled": result.n_unlabelled,
        "evaluation": facts | {"auc": auc},
        "model": {"file": MODEL_FILE, "n_genes": len(genes), **tuned},
    }
    return replace(section, summary=summary)


def _learners(seed: int, **choices: Any) -> list[Any]:
    select, genes, threshold = map(choices.get, ("select", "genes", "threshold"))
    priors = "equal" if choices.get("equal_priors") else None
    classifier: Any = ShrunkenCentroidsCV(priors=priors, random_state=seed)
    if choices.get("method") == "svm":
        classifier = SVM(choices["kernel"] or "linear", priors=priors, random_state=seed)
    elif choices.get("method") == "pairs":
        classifier = TopScoringPairs(random_state=seed)
    elif threshold is not None:
        classifier = ShrunkenCentroids(threshold, priors=priors)
    selection = [SelectGenes(select or "tnom", genes or 50)] if select or genes else []
    return [*selection, classifier]


def _calibrate(classifier: Any, probabilities: pd.DataFrame, labels: pd.Series) -> None:
    """Correct probabilities by the held-out ones, where the classifier could not test itself."""
    codes = probabilities.columns.get_indexer(pd.Index(labels))
    factor = calibration_factor(np.log(probabilities.to_numpy().clip(1e-300)), codes)
    if isinstance(classifier, TopScoringPairs):
        rule = classifier.rule_
        classifier.rule_ = replace(rule, calibration=rule.calibration * factor)
    else:
        classifier.calibration_ *= factor


def _frequency(setting: Setting, result: Evaluation) -> np.ndarray:
    """The share of the folds that chose each prepared gene; by position, if names repeat."""
    shares = result.gene_frequency
    if shares.index.is_unique:
        return shares.reindex(setting.dataset.genes.index, fill_value=0.0).to_numpy()
    return setting.prepared.recipe.select(shares.to_numpy()[None])[0]


def _beats_chance(result: Evaluation) -> bool:
    return result.p_value is not None and result.p_value <= _LEVEL and not result.too_few_samples


def _answer(result: Evaluation) -> str:
    if result.too_few_samples:
        return "Too few samples to tell: even a perfect classifier could be chance."
    if result.p_value is None:
        opening = "Not tested against chance"
    elif not result.exact and 1 / (len(result.null_errors) + 1) > _LEVEL:
        opening = "Too few permutations to tell"
    elif not _beats_chance(result):
        opening = "No better than chance"
    elif result.error < result.baseline:
        opening = "Yes, better than chance"
    else:
        opening = "Better than chance, but no better than the baseline"
    n, p = len(result.null_errors), ""
    if result.p_value is not None:
        least = f", the least that {counted(n, 'permutation')} can give"
        p = f" (permutation p = {result.p_value:.2g}{least * (result.p_value <= 1 / (n + 1))})"
    weighted = " Samples were weighted to give every batch the same mix of groups."
    return (
        f"{opening}: {result.error:.1%} of held-out samples were misclassified, against "
        f"{result.baseline:.1%} for always predicting the largest group{p}."
    ) + weighted * ("weight" in result.table)


def _procedure(setting: Setting, result: Evaluation, method: str) -> str:
    subject, batch = setting.subject_column or setting.options.pair, setting.options.batch
    text = (
        f"{_METHODS[method]} were tested by {result.n_folds}-fold cross-validation. The "
        "preparation, the genes and the tuning were learned from each fold's training samples."
    )
    if subject:
        text += f" The samples of one {subject} stayed in one fold."
    if batch:
        text += (
            f" The effects of {batch!r} were fitted with the groups in each fold, except that "
            "batches of under four samples were held out whole. Labels were permuted within "
            "batches."
        )
    if ignored := [name for name in setting.adjusted_for if name not in (subject, batch)]:
        text += f" The classifier is not adjusted for {listed(ignored)}."
    return text


def _outlook(setting: Setting, result: Evaluation, n_genes: int) -> str:
    text = (
        f"Fitted to {len(result.labels):,} samples, the model uses "
        f"{counted(n_genes, feature_noun(setting.dataset.genes))}"
        f"{'' if n_genes else ', so it always predicts the most probable class'}. The error "
        "applies to samples measured in the same way; expect a higher one on another laboratory's "
        "arrays."
    )
    if setting.options.batch:
        text += (
            " Without the correction for their batch, which a new sample does not get, "
            f"{result.uncorrected_error:.1%} of the held-out samples were misclassified."
        )
    return text


def _pictures(
    setting: Setting, result: Evaluation, model: Any, curves: dict[Hashable, Roc]
) -> list[Picture]:
    n_classes = len(result.confusion)
    plots = {}
    if not isinstance(model, SVM):
        plots["roc"] = HALF, later("classification.roc_curves", curves, result.confusion.index)
    plots["confusion"] = confusion_size(n_classes), later("confusion", result)
    if isinstance(model, ShrunkenCentroidsCV):
        path = model.path_, model.threshold_, len(model.genes_)
        plots["threshold_path"] = HALF, later("classification.path_errors", *path)
    if not isinstance(model, SVM):
        plots["class_probabilities"] = (10.0, 3.8), later("class_probabilities", result)
    if isinstance(model, CentroidClassifier):
        bars = model.genes_, _GENES_SHOWN, setting.dataset.genes.get("symbol")
        size = centroids_size(n_classes, min(_GENES_SHOWN, len(model.genes_)))
        plots["centroids"] = size, later("classification.centroid_bars", *bars)
    return [Picture(name, _CAPTIONS.get(name, ""), *plot) for name, plot in plots.items()]
