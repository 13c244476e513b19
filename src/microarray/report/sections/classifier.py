"""How well can a new sample be classified?"""

from typing import Any

from sklearn.pipeline import Pipeline

from microarray.classification.centroids import ShrunkenCentroidsCV
from microarray.classification.evaluate import Evaluation, evaluate, fit_classifier
from microarray.classification.selection import ExpressedGenes
from microarray.core.errors import InputError, counted, listed
from microarray.core.kinds import like
from microarray.plot.sizes import centroids_size, confusion_size
from microarray.report.content import (
    HALF,
    NO_GROUPS,
    Picture,
    Section,
    annotated,
    by_symbol,
    later,
    not_applicable,
)
from microarray.report.setting import Setting

TABLES = ["predictions", "confusion", "classifier_genes"]
_PERMUTATIONS = 99
_GENES_SHOWN, _GENES_LISTED = 25, 10
_LEVEL = 0.05


def build(setting: Setting) -> Section:
    if setting.labels is None:
        return NO_GROUPS
    assert setting.design is not None
    dataset, sides, prepared = setting.dataset, setting.sides, setting.prepared
    pair = setting.subject_column or setting.options.pair
    steps = prepared.preparation.sklearn_steps(prepared.raw)
    if prepared.counts is not None:
        reads, values = (
            ExpressedGenes(sides.value_counts(normalize=True).min()),
            dataset.X.to_numpy(),
        )
        steps.append(("expressed", reads))
        dataset = like(dataset, reads.fit(values).transform(values))
    design = setting.design
    units = design.pairs if design.subjects is None else design.subjects
    subjects = None if units is None else design.study.for_all(units)
    model = ShrunkenCentroidsCV(random_state=setting.run["rng"] % 2**32)
    test: dict[str, Any] = {"permutations": _PERMUTATIONS, "nested": False}
    related: dict[str, Any] = {"subject": subjects, "batch": setting.options.batch}
    try:
        result = evaluate(
            Pipeline([*steps, ("classify", model)]),
            prepared.raw,
            sides,
            **related,
            **test,
            **setting.run,
        )
        model = fit_classifier(model, dataset, sides, **related)
    except InputError as error:
        return not_applicable(f"Too few samples to test a classifier. {error}")

    kept_together = f", and the samples of one {pair} stayed in one fold" if pair else ""
    paragraphs = [
        f"Nearest shrunken centroids were tested by {result.n_folds}-fold cross-validation: each "
        f"sample was predicted by a model that had not seen it{kept_together}. "
        "The values were prepared and genes chosen "
        f"anew in each fold. Fitted to all samples, the model keeps "
        f"{counted(len(model.genes_), 'gene')}. The error holds for samples that are measured as "
        "these were; on another laboratory's arrays, expect more."
    ]
    if ignored := [
        name for name in setting.adjusted_for if name not in (pair, setting.options.batch)
    ]:
        paragraphs.append(f"The classifier is not adjusted for {listed(ignored)}.")
    n_classes = len(result.confusion)
    pictures = [
        Picture(
            "roc",
            "The ROC curve of the held-out samples. The nearer it runs to the top left corner, the "
            "better; the dotted line is guessing.",
            HALF,
            later("roc", result),
        ),
        Picture(
            "confusion",
            "Held-out samples by true and predicted class. Those off the diagonal are errors.",
            confusion_size(n_classes),
            later("confusion", result),
        ),
        Picture(
            "threshold_path",
            "A higher threshold keeps fewer genes. These errors guide that choice, so they are "
            "too hopeful to quote.",
            HALF,
            later("threshold_path", model),
        ),
        Picture(
            "class_probabilities",
            "Each bar is a held-out sample, divided by the probability that it got for each class.",
            (10.0, 3.8),
            later("class_probabilities", result),
        ),
    ]
    genes, shown = annotated(model.genes_.add_prefix("score_"), dataset.genes), []
    if _beats_chance(result) and len(genes):
        caption = (
            f"The model's signature: {min(len(genes), _GENES_LISTED)} of its "
            f"{counted(len(genes), 'gene')}, strongest first. A score above 0 means higher in that "
            "class. All are in classifier_genes.tsv."
        )
        shown.append((by_symbol(genes.head(_GENES_LISTED)), caption))
        pictures.append(
            Picture(
                "centroids",
                "The model's strongest genes. A bar to the right means higher in that class.",
                centroids_size(n_classes, min(_GENES_SHOWN, len(model.genes_))),
                later("centroids", model, top=_GENES_SHOWN, names=dataset.genes.get("symbol")),
            )
        )
    return Section(
        answer=_answer(result),
        paragraphs=[] if result.too_few_samples else paragraphs,
        pictures=[] if result.too_few_samples else pictures,
        tables={
            "predictions": result.table.rename_axis("sample"),
            "confusion": result.confusion,
            "classifier_genes": genes,
        },
        shown=shown,
        summary={
            "error": result.error,
            "balanced_error": result.balanced_error,
            "baseline": result.baseline,
            "auc": {
                label: {"auc": curve.auc, "low": curve.low, "high": curve.high}
                for label, curve in result.roc().items()
            },
            "p_value": result.p_value,
            "permutations": len(result.null_errors),
            "too_few_samples": result.too_few_samples,
            "n_folds": result.n_folds,
            "n_genes": len(model.genes_),
        },
        methods=(
            "Nearest shrunken centroids (Tibshirani et al. 2002) were evaluated "
            f"by {result.n_folds}-fold stratified cross-validation. Preparation and tuning were "
            f"inside each fold{kept_together}. For the p-value, the least "
            "cross-validated balanced error over all thresholds was compared with that of "
            f"{len(result.null_errors):,} permutations of the labels. The AUC has a score "
            "interval (Newcombe 2006)."
        ),
        result=result,
    )


def _beats_chance(result: Evaluation) -> bool:
    return result.p_value is not None and result.p_value <= _LEVEL and not result.too_few_samples


def _answer(result: Evaluation) -> str:
    if result.too_few_samples:
        return "Too few samples to tell: even a perfect classifier could be chance."
    if not _beats_chance(result):
        opening = "No better than chance"
    elif result.error < result.baseline:
        opening = "Yes, better than chance"
    else:
        opening = "Better than chance, but no better than the baseline"
    return (
        f"{opening}: {result.error:.1%} of held-out samples were misclassified, against "
        f"{result.baseline:.1%} for always calling the largest group (permutation p = "
        f"{result.p_value:.2g})."
    )
