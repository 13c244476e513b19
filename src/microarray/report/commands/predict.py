"""``microarray predict``: a saved model's calls for new samples."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.classification.model import Model
from microarray.classification.pair_rule import PairRule
from microarray.classification.pipelines import steps_of
from microarray.classification.roc import class_rocs
from microarray.core.dataset import Dataset
from microarray.core.errors import counted, listed
from microarray.core.names import label_text
from microarray.preprocessing.new_samples import STANDARDIZED
from microarray.report.content import HALF, Caution, Heading, Output, Page, Picture, Section, later
from microarray.report.folder import FIGURES, PAGE, table_files

FILES = [PAGE, FIGURES, *table_files(["predictions", "confusion"])]
_MOST_SAMPLES_SHOWN = 10
_RULES = {"own": "its own rule", "pairs": "its rule of gene pairs"}
_HEADINGS = {
    "calls": Heading("predict", "Predictions", "Which class is each sample?"),
    "errors": Heading("predict", "Accuracy", "How well does the model do?"),
}


def run(model: Model, dataset: Dataset, group: str | None, allowed: dict[str, bool]) -> Output:
    """`group` is the column of true classes, and `allowed` are keywords of `Model.table`."""
    table = model.table(dataset, **allowed).rename_axis("sample")
    is_paired = table.get("rule", pd.Series("own", table.index)) == "pairs"
    is_own = table["predicted"].notna() & ~is_paired
    absent = model.absent_genes(dataset) if is_own.any() else pd.Index([])
    given = None if group is None else dataset.samples[group].set_axis(table.index)
    truth = None if given is None else _true_classes(given, model)
    sections = {"calls": _calls(model, table, truth)}
    if truth is not None:
        sections["errors"] = _errors(truth, table["predicted"], _numbers(model, table))
        table.insert(0, "class", given)
    cautions = [STANDARDIZED] if allowed.get("standardize") else []
    methods = f"The samples were classified by a model saved by microarray {model.version}."
    if model.transfer and is_paired.any():
        cautions.append(_rule_used(model.transfer.rule, table[is_paired], len(table)))
        methods += (
            " Samples from another platform were classified by comparing pairs of genes within "
            "each sample (after Geman et al. 2004), with genes matched by symbol."
        )
    cautions += _cautions(table, absent, len(model.genes) if is_own.any() else None)
    lines = [sections["calls"].answer]
    if len(table) <= _MOST_SAMPLES_SHOWN:
        lines += [f"  {name}: {label}" for name, label in table["predicted"].dropna().items()]
    output = Output("predict", {"absent_genes": absent}, {"predictions": table}, lines=lines)
    output.lines += [*cautions, *([] if truth is None else [sections["errors"].answer])]
    for section in sections.values():
        output.summary |= section.summary
        output.tables |= section.tables
        output.pictures += section.pictures
    if model.transfer:
        rule = model.transfer.rule
        output.summary["rules"] = table["rule"].value_counts()
        output.summary["pairs"] = {"error": rule.error, "balanced_error": rule.balanced_error}
    output.page = Page(
        title="Predictions",
        description=(
            f"The model knows the classes {listed(model.classes_, 20)}. It assigns every sample to "
            "one of them, unless the sample is clearly unlike the training samples."
        ),
        cautions=[Caution("prediction", text) for text in cautions],
        headings=_HEADINGS,
        sections=sections,
        methods=methods,
    )
    return output


def _numbers(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """The probabilities or scores, with the classes as text for titles."""
    titles = [*map(label_text, model.classes_)]
    return table.iloc[:, 1 : 1 + len(titles)].set_axis(titles, axis=1)


def _rule_used(rule: PairRule, paired: pd.DataFrame, n_samples: int) -> str:
    which = "The samples differ" if len(paired) == n_samples else f"{listed(paired.index)} differ"
    return (
        f"{which} from the training samples in genes, units or values, as with another platform "
        "or another tissue. So the model's rule of gene pairs was used, not its own rule, with "
        f"typically {len(rule.genes) - int(paired['missing_genes'].median()):,} of its "
        f"{len(rule.genes):,} genes. In the training study, that rule's cross-validated error was "
        f"{rule.error:.1%} (balanced error {rule.balanced_error:.1%}). On another platform expect "
        "more errors, and probabilities that are less reliable."
    )


def _calls(model: Model, table: pd.DataFrame, truth: pd.Series | None) -> Section:
    counts = table["predicted"].value_counts().reindex(model.classes_, fill_value=0)
    called = ", ".join(f"{count:,} as {label}" for label, count in counts.items())
    summary: dict[str, Any] = {"predicted": counts}
    numbers = _numbers(model, table)
    is_called, pictures = table["predicted"].notna().to_numpy(), []
    shown = pd.DataFrame({"call": _as_text(table["predicted"]).where(is_called, "none")})
    if table.columns[1].startswith("probability"):
        shown["confidence"] = numbers.max(axis=1).map(_percent, na_action="ignore").array
        caption = "Confidence is the model's probability of its call."
        if getattr([*steps_of(model.estimator)][-1], "calibration_", None) == 1:
            caption += " It may be overconfident: rely on the cross-validated error."
        known = None if truth is None else truth[is_called].to_numpy()
        draw = later("class_probabilities", numbers[is_called], known)
        if is_called.any():
            about = "Predicted class probabilities. Each bar is a sample."
            pictures = [Picture("class_probabilities", about, (10.0, 3.8), draw)]
    else:
        shown["confidence"] = np.ptp(np.sort(numbers.to_numpy(float))[:, -2:], axis=1)
        caption = "Confidence is the margin between the two highest scores; near 0 is uncertain."
    if truth is not None:
        shown["true class"] = truth.array
    by = ""
    if "rule" in table:
        used = [_RULES[rule] for rule in table["rule"].dropna().unique()]
        by = f", by {' or '.join(used)}" * bool(used)
        if len(used) > 1:
            shown["rule"] = table["rule"].fillna("").array
    if "unlike_training" in table:
        summary["unlike_training"] = table.index[table["unlike_training"]]
        shown["unlike the training samples"] = table["unlike_training"].array
    if table["missing_genes"].any():
        shown["missing genes"] = table["missing_genes"].array
    return Section(
        answer=f"Of {counted(len(table), 'sample')}, the model calls {called}{by}.",
        pictures=pictures,
        shown=[(shown, caption)],
        summary=summary,
    )


def _errors(true: pd.Series, predicted: pd.Series, numbers: pd.DataFrame) -> Section:
    called, names = _as_text(predicted), numbers.columns.tolist()
    compared = true.isin(names) & called.notna()
    n_compared, n_errors = int(compared.sum()), int((compared & (true != called)).sum())
    confusion = pd.crosstab(true.to_numpy(), called.fillna("not classified").to_numpy())
    columns = [*names, *confusion.columns.difference(names)]
    confusion = confusion.reindex(columns=columns, fill_value=0).rename_axis(
        index="class", columns=None
    )
    caption = "Confusion matrix: true classes in rows, and predicted classes in columns."
    answer = f"The model misclassifies {n_errors:,} of {counted(n_compared, 'labelled sample')}."
    if not n_compared:
        answer = "No error can be computed: no classified sample has one of the model's classes."
    scores = numbers[compared.to_numpy()]
    summary: dict[str, Any] = {"n_compared": n_compared, "n_errors": n_errors}
    pictures = []
    if curves := class_rocs(scores, true[compared]):
        balanced = (true != called)[compared].groupby(true[compared].to_numpy()).mean().mean()
        areas = (
            f"{c.auc:.2f} ({c.low:.2f} to {c.high:.2f}) for class {k}" for k, c in curves.items()
        )
        answer += (
            f" The balanced error is {balanced:.1%}. The AUC, with its 95% interval, is "
            f"{', '.join(areas)}."
        )
        auc = {label: {"auc": c.auc, "low": c.low, "high": c.high} for label, c in curves.items()}
        summary |= {"balanced_error": balanced, "auc": auc}
        about = "The ROC curve of the labelled samples. The dotted line is guessing."
        pictures = [Picture("roc", about, HALF, later("roc", scores, true[compared].to_numpy()))]
    if len(others := true[true.notna() & ~true.isin(names)]):
        answer += (
            f" Not counted: {counted(len(others), 'sample')} labelled {listed(others.unique())}, "
            f"since the model's classes are {listed(names)}."
        )
    return Section(
        answer=answer,
        pictures=pictures,
        tables={"confusion": confusion},
        shown=[(confusion, caption)] if len(confusion) else [],
        summary=summary,
    )


def _true_classes(labels: pd.Series, model: Model) -> pd.Series:
    """The labels, spelt as the model's classes are where only letter case differs."""
    names = [*map(label_text, model.classes_)]
    spelt = {name.casefold(): name for name in names}
    text = _as_text(labels)
    folded = text.map(lambda label: spelt.get(label.casefold(), label), na_action="ignore")
    return text.where(text.isin(names), folded)


def _as_text(labels: pd.Series) -> pd.Series:
    return labels.astype(object).map(label_text, na_action="ignore").astype(object)


def _percent(share: float) -> str:
    return ">99%" if share > 0.99 else f"{share:.0%}"


def _cautions(table: pd.DataFrame, absent: pd.Index, n_genes: int | None) -> list[str]:
    """`n_genes` are those of the model's own rule, if that was used."""
    lines = []
    if n_genes == 0:
        lines.append("The model has no genes, so it always predicts the most probable class.")
    if len(absent):
        lines.append(
            f"The file lacks {len(absent):,} of the model's {n_genes:,} genes: {listed(absent)}."
        )
    if "unlike_training" in table:
        lines += _likeness(table)
    if (
        empty := table["predicted"].isna() & ~np.asarray(table.get("unlike_training", False))
    ).any():
        lines.append(
            f"Not classified, because the model's genes are missing: {listed(table.index[empty])}."
        )
    return lines


def _likeness(table: pd.DataFrame) -> list[str]:
    lines, unlike = [], table[table["unlike_training"]]
    if len(shifts := table["level_shift"][(table["level_shift"] != 0) & ~table["unlike_training"]]):
        lines.append(
            f"{counted(len(shifts), 'sample')} had values on another level, typically "
            f"{2 ** shifts.median():.2g} times the training samples', and were brought to "
            f"theirs: {listed(shifts.index)}."
        )
    if len(unlike):
        outcome = "so their classes can't be trusted"
        if unlike["predicted"].isna().all():
            outcome = "so not classified (--allow-unlike overrides this)"
        lines.append(
            f"Unlike the training samples in their values or level, {outcome}: "
            f"{listed(unlike.index, _MOST_SAMPLES_SHOWN)}. Check the tissue, the platform, the "
            "preparation and the gene names."
        )
    return lines
