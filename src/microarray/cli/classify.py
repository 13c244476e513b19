"""``microarray classify``: evaluate a classifier, then fit and save it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from microarray.classification.centroids import CentroidClassifier, ShrunkenCentroids
from microarray.classification.centroids_cv import ShrunkenCentroidsCV
from microarray.classification.evaluate import MOST_REPEATS, evaluate
from microarray.classification.evaluation_result import Evaluation
from microarray.classification.inspection import chosen_genes, groups_arguments
from microarray.classification.model import Model
from microarray.classification.model_file import MODEL_FILE, load_model, save_model
from microarray.classification.selection import CRITERIA, SelectGenes
from microarray.classification.svm import KERNELS, SVM
from microarray.cli.running import Run, out_option, run_options
from microarray.cli.source import Source, check_group, source_options
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted
from microarray.core.labels import as_study
from microarray.plot import classification as plot
from microarray.preprocessing.pipeline import prepare
from microarray.report.content import annotated
from microarray.report.folder import Results, check_folder, file_patterns, results_folder

_ROW = "_row"


@click.command()
@source_options
@click.option("--group", metavar="COLUMN", help="The sample column with the classes.")
@click.option(
    "--blocks",
    "--patient",
    "--pair",
    metavar="COLUMN",
    help="Samples with one value here, such as a patient's, stay in one fold.",
)
@click.option(
    "--method", type=click.Choice(["centroids", "svm"]), default="centroids", show_default=True
)
@click.option("--threshold", type=click.FloatRange(0), help="Of the centroids.  [default: tuned]")
@click.option("--kernel", type=click.Choice(KERNELS), help="Of the SVM.  [default: linear]")
@click.option("--select", type=click.Choice(CRITERIA), help="First choose genes by this statistic.")
@click.option(
    "--genes", type=click.IntRange(1), metavar="N", help="How many to choose.  [default: 50]"
)
@click.option("--equal-priors", is_flag=True, help="Take the classes as equally common.")
@click.option("--folds", type=click.IntRange(2), help="[default: 10, fewer in a small study]")
@click.option("--leave-one-out", is_flag=True, help="Hold out one sample, or block, at a time.")
@click.option("--repeats", type=click.IntRange(1, MOST_REPEATS), default=1, show_default=True)
@click.option(
    "--permutations",
    type=click.IntRange(0),
    default=99,
    show_default=True,
    help="Relabellings for the p-value; 0 for none.",
)
@out_option
@run_options
def command(
    source: Source,
    group: str | None,
    blocks: str | None,
    folds: int | None,
    leave_one_out: bool,
    repeats: int,
    permutations: int,
    out: Path,
    run: Run,
    **options: Any,
) -> None:
    """Estimate how well new samples can be classified, and save a model for `predict`.

    All that is learned from samples, from the floor to the threshold, is learned again in each
    fold of the cross-validation.
    """
    steps = _steps(run.seed, **options)
    if leave_one_out and (folds or repeats > 1):
        raise InputError("--leave-one-out can't be used with --folds or --repeats.")
    tables = "predictions confusion genes threshold_path"
    files = file_patterns(tables, "confusion centroids class_probabilities threshold_path")
    check_folder(out, "classify", [MODEL_FILE, *files])
    raw = source.read()
    group, blocks = check_group(raw, group), blocks and check_group(raw, blocks, "--blocks")
    raw = source.distinct(group)
    study = as_study(raw, group)
    labelled = raw.take_samples(study.labelled) if study.n_unlabelled else raw
    # Names may repeat, so each gene carries its row through the preparation.
    numbered = replace(labelled, genes=labelled.genes.assign(**{_ROW: range(len(raw.genes))}))
    prepared = prepare(numbered, source.preparation)
    final, patients = clone(Pipeline(steps)), study.block_codes(blocks)
    grouping = {} if patients is None else groups_arguments(final, patients)
    final.fit(prepared.dataset.X, prepared.dataset.samples[group], **grouping)
    click.echo("\n".join(prepared.notes))
    result = evaluate(
        Pipeline([*source.preparation.sklearn_steps(labelled), *steps]),
        raw,
        group,
        cv="loo" if leave_one_out else folds,
        repeats=repeats,
        groups=blocks,
        permutations=permutations,
        rng=run.seed,
        n_jobs=run.n_jobs,
        progress=run.progress,
    )
    with results_folder(out, "classify") as results:
        save_model(final, results.path(MODEL_FILE), recipe=prepared.recipe)
        model = load_model(results.path(MODEL_FILE))
        results.table("predictions.tsv", result.table.rename_axis("sample"))
        results.table("confusion.tsv", result.confusion)
        results.table("genes.tsv", _gene_table(final, result, prepared.dataset))
        _write_figures(results, final[-1], result, prepared.dataset)
        results.summary |= {"seed": run.seed, "input": source.record()}
        results.summary |= {"preparation": prepared.steps}
        results.summary |= {"group": group, "blocks": blocks, "options": options}
        results.summary |= _facts(model, final[-1], result)
    click.echo(f"{_verdict(result)}{result!r}")
    click.echo(
        f"The model, fitted on all {len(study.codes):,} samples, uses "
        f"{counted(len(model.genes), 'gene')}. It is saved as {out / MODEL_FILE}."
    )
    if model.genes.empty:
        reason = "No gene lowered the cross-validated error"
        if options["threshold"] is not None:
            reason = f"No gene survives --threshold {options['threshold']:g}"
        click.echo(f"{reason}, so the model always calls the likeliest class.")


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
        caveat = ", but with no fewer errors than the baseline" * (result.error >= result.baseline)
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


def _write_figures(
    results: Results, classifier: Any, result: Evaluation, prepared: Dataset
) -> None:
    n_classes = len(result.confusion)
    results.draw("confusion", plot.confusion_size(n_classes), plot.confusion, result)
    if isinstance(classifier, CentroidClassifier):
        size = plot.centroids_size(n_classes, min(len(classifier.genes_), 30))
        symbols = prepared.genes.get("symbol")
        results.draw("centroids", size, plot.centroids, classifier, top=30, names=symbols)
        results.draw("class_probabilities", (7.5, 3.8), plot.class_probabilities, result)
    if isinstance(classifier, ShrunkenCentroidsCV):
        results.draw("threshold_path", (6, 4.2), plot.threshold_path, classifier)
        results.table("threshold_path.tsv", classifier.path_)


def _facts(model: Model, classifier: Any, result: Evaluation) -> dict[str, Any]:
    names = "error", "balanced_error", "baseline", "p_value", "exact", "too_few_samples"
    evaluation = {name: getattr(result, name) for name in (*names, "n_folds", "repeats")}
    tuned = ["kernel", "C", "gamma", "degree"] if isinstance(classifier, SVM) else ["threshold"]
    return {
        "classes": result.labels.value_counts(sort=False).sort_index(),
        "n_unlabelled": result.n_unlabelled,
        "evaluation": evaluation | {"permutations": len(result.null_errors)},
        "model": {"file": MODEL_FILE, "n_genes": len(model.genes)}
        | {name: getattr(classifier, f"{name}_") for name in tuned},
    }
