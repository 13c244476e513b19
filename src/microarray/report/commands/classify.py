"""``microarray classify``: a classifier's cross-validation, and the model to save."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from microarray.classification.centroids import (
    CentroidClassifier,
    ShrunkenCentroids,
    ShrunkenCentroidsCV,
)
from microarray.classification.choices import MODEL_FILE
from microarray.classification.evaluate import Evaluation, evaluate, fit_classifier
from microarray.classification.model_file import save_model
from microarray.classification.pipelines import chosen_genes
from microarray.classification.selection import SelectGenes
from microarray.classification.svm import SVM
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted
from microarray.core.labels import as_study
from microarray.plot.sizes import centroids_size, confusion_size
from microarray.preprocessing.pipeline import Preparation, prepare
from microarray.report.content import Output, Picture, Run, annotated, later
from microarray.report.folder import table_files

FILES = [MODEL_FILE, *table_files(["predictions", "confusion", "genes", "threshold_path"])]
_ROW = "_row"


def run(
    raw: Dataset,
    preparation: Preparation,
    group: str,
    blocks: str | None,
    batch: str | None,
    options: dict[str, Any],
    folds: dict[str, Any],
    how: Run,
) -> Output:
    """`options` describe the classifier, and `folds` are keywords of `evaluate`."""
    steps = _steps(how["rng"], **options)
    study = as_study(raw, group)
    labelled = raw.take_samples(study.labelled) if study.n_unlabelled else raw
    # Names may repeat, so each gene carries its row through the preparation.
    numbered = replace(labelled, genes=labelled.genes.assign(**{_ROW: range(len(raw.genes))}))
    prepared = prepare(numbered, preparation)
    final = fit_classifier(Pipeline(steps), prepared.dataset, group, subject=blocks, batch=batch)
    result = evaluate(
        Pipeline([*preparation.sklearn_steps(labelled), *steps]),
        raw,
        group,
        groups=blocks,
        batch=batch,
        **folds,
        **how,
    )
    genes = _gene_table(final, result, prepared.dataset)
    output = Output(
        "classify",
        summary={
            "preparation": prepared.steps,
            "group": group,
            "blocks": blocks,
            "batch": batch,
            "options": options,
            **_facts(len(genes), final[-1], result),
        },
        tables={
            "predictions": result.table.rename_axis("sample"),
            "confusion": result.confusion,
            "genes": genes,
        },
        files={MODEL_FILE: lambda path: save_model(final, path, recipe=prepared.recipe)},
        lines=[
            *prepared.notes,
            f"{_verdict(result)}{result!r}",
            f"The model, fitted on all {len(study.codes):,} samples, uses "
            f"{counted(len(genes), 'gene')}.",
        ],
    )
    if genes.empty:
        reason = "No gene lowered the cross-validated error"
        if options["threshold"] is not None:
            reason = f"No gene survives --threshold {options['threshold']:g}"
        output.lines.append(f"{reason}, so the model always calls the likeliest class.")
    _add_figures(output, final[-1], result, prepared.dataset)
    return output


def _steps(
    seed: int,
    method: str,
    threshold: float | None,
    kernel: str | None,
    select: str | None,
    genes: int | None,
    equal_priors: bool,
) -> list[tuple[str, Any]]:
    if method == "svm" and threshold is not None:
        raise InputError("--threshold is for --method centroids.")
    if method == "centroids" and kernel:
        raise InputError("--kernel is for --method svm.")
    priors = "equal" if equal_priors else None
    classifier: Any = ShrunkenCentroidsCV(priors=priors, random_state=seed)
    if method == "svm":
        classifier = SVM(kernel or "linear", priors=priors, random_state=seed)
    elif threshold is not None:
        classifier = ShrunkenCentroids(threshold, priors=priors)
    selection = [("select", SelectGenes(select or "tnom", genes or 50))] if select or genes else []
    return [*selection, ("classify", classifier)]


def _verdict(result: Evaluation) -> str:
    if result.p_value is None or result.too_few_samples:
        return ""
    if result.p_value <= 0.05:
        beats_baseline = result.error < result.baseline
        caveat = "" if beats_baseline else ", but with no fewer errors than the baseline"
        return f"The classes can be predicted better than by chance{caveat}.\n"
    if not result.exact and len(result.null_errors) < 19:
        return "There were too few permutations to tell.\n"
    return "There is no evidence that the classes can be predicted. Do not rely on this model.\n"


def _gene_table(final: Pipeline, result: Evaluation, prepared: Dataset) -> pd.DataFrame:
    """The model's genes, strongest first, with the share of folds that also chose each."""
    classifier, used = final[-1], np.flatnonzero(chosen_genes(final, prepared.X.columns))
    prefix = "score_" if isinstance(classifier, CentroidClassifier) else "weight_"
    table = classifier.genes_.add_prefix(prefix)
    genes = prepared.genes.iloc[used[classifier.gene_order_]]
    frequency = result.gene_frequency
    if frequency.index.is_unique:
        frequency = frequency.reindex(genes.index, fill_value=0.0)
    else:
        frequency = frequency.iloc[genes[_ROW].to_numpy()]
    return annotated(table.set_axis(genes.index).assign(fold_frequency=frequency.array), genes)


def _add_figures(output: Output, classifier: Any, result: Evaluation, prepared: Dataset) -> None:
    n_classes = len(result.confusion)
    output.pictures.append(
        Picture("confusion", "", confusion_size(n_classes), later("confusion", result))
    )
    if isinstance(classifier, CentroidClassifier):
        size = centroids_size(n_classes, min(len(classifier.genes_), 30))
        symbols = prepared.genes.get("symbol")
        output.pictures.append(
            Picture("centroids", "", size, later("centroids", classifier, top=30, names=symbols))
        )
        output.pictures.append(
            Picture("class_probabilities", "", (7.5, 3.8), later("class_probabilities", result))
        )
    if isinstance(classifier, ShrunkenCentroidsCV):
        output.pictures.append(
            Picture("threshold_path", "", (6, 4.2), later("threshold_path", classifier))
        )
        output.tables["threshold_path"] = classifier.path_


def _facts(n_genes: int, classifier: Any, result: Evaluation) -> dict[str, Any]:
    names = "error", "balanced_error", "baseline", "p_value", "exact", "too_few_samples"
    evaluation = {name: getattr(result, name) for name in (*names, "n_folds", "repeats")}
    tuned = ["kernel", "C", "gamma", "degree"] if isinstance(classifier, SVM) else ["threshold"]
    return {
        "classes": result.labels.value_counts(sort=False).sort_index(),
        "n_unlabelled": result.n_unlabelled,
        "evaluation": evaluation | {"permutations": len(result.null_errors)},
        "model": {"file": MODEL_FILE, "n_genes": n_genes}
        | {name: getattr(classifier, f"{name}_") for name in tuned},
    }
