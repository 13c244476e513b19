"""``microarray predict``: a saved model's calls for new samples."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.classification.model import Model
from microarray.core.dataset import Dataset
from microarray.core.errors import counted, listed
from microarray.report.content import Caution, Heading, Output, Page, Picture, Section, later
from microarray.report.folder import FIGURES, PAGE, table_files

FILES = [PAGE, FIGURES, *table_files(["predictions", "confusion"])]
_MOST_SAMPLES_SHOWN = 10
_HEADINGS = {
    "calls": Heading("predict", "The calls", "Which class is each sample?"),
    "errors": Heading("predict", "Against the true classes", "How many calls are wrong?"),
}


def run(model: Model, dataset: Dataset, group: str | None, allowed: dict[str, bool]) -> Output:
    """`group` is the column of true classes, and `allowed` are keywords of `Model.table`."""
    table = model.table(dataset, **allowed).rename_axis("sample")
    absent = model.absent_genes(dataset)
    truth = None if group is None else dataset.samples[group].set_axis(table.index)
    sections = {"calls": _calls(model, table, truth)}
    if truth is not None:
        table.insert(0, "class", truth)
        sections["errors"] = _errors(truth, table["predicted"], model.classes_)
    cautions = _cautions(table, absent, len(model.genes))
    lines = [sections["calls"].answer]
    if len(table) <= _MOST_SAMPLES_SHOWN:
        lines += [f"  {name}: {label}" for name, label in table["predicted"].dropna().items()]
    output = Output("predict", {"absent_genes": absent}, {"predictions": table}, lines=lines)
    output.lines += [*cautions, *([] if truth is None else [sections["errors"].answer])]
    for section in sections.values():
        output.summary |= section.summary
        output.tables |= section.tables
        output.pictures += section.pictures
    output.page = Page(
        title="Predictions",
        description=(
            f"The model knows the classes {listed(model.classes_, 20)}, by "
            f"{counted(len(model.genes), 'gene')}. It gives one of them even to a sample that "
            "belongs to none, unless that is plainly unlike the training samples."
        ),
        cautions=[Caution("prediction", text) for text in cautions],
        headings=_HEADINGS,
        sections=sections,
        methods=f"The samples were classified by a model saved by microarray {model.version}.",
    )
    return output


def _calls(model: Model, table: pd.DataFrame, truth: pd.Series | None) -> Section:
    counts = table["predicted"].value_counts().reindex(model.classes_, fill_value=0)
    called = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    summary: dict[str, Any] = {"predicted": counts}
    numbers = table.iloc[:, 1 : 1 + len(model.classes_)].set_axis(model.classes_, axis=1)
    is_called, pictures = table["predicted"].notna().to_numpy(), []
    shown = pd.DataFrame({"call": _as_text(table["predicted"]).where(is_called, "none")})
    if table.columns[1].startswith("probability"):
        shown["confidence"] = numbers.max(axis=1).map(_percent, na_action="ignore").array
        caption = (
            "Confidence is the model's probability of its call. It runs high, since the model "
            "takes genes as independent: the cross-validated error is the better guide."
        )
        known = None if truth is None else _as_text(truth)[is_called].to_numpy()
        draw = later("class_probabilities", numbers[is_called].rename(columns=_label), known)
        if is_called.any():
            about = "Each bar is a sample, divided by the probability that it got for each class."
            pictures = [Picture("class_probabilities", about, (10.0, 3.8), draw)]
    else:
        shown["confidence"] = np.ptp(np.sort(numbers.to_numpy(float))[:, -2:], axis=1)
        caption = (
            "Confidence is the lead of the call's score over the next. Near 0, it is in doubt."
        )
    if truth is not None:
        shown["true class"] = _as_text(truth).array
    if "unlike_training" in table:
        summary["unlike_training"] = table.index[table["unlike_training"]]
        shown["unlike the training samples"] = table["unlike_training"].array
    if table["missing_genes"].any():
        shown["missing genes"] = table["missing_genes"].array
    return Section(
        answer=f"Of {counted(len(table), 'sample')}, the model calls {called}.",
        pictures=pictures,
        shown=[(shown, caption)],
        summary=summary,
    )


def _errors(truth: pd.Series, predicted: pd.Series, classes: Any) -> Section:
    true, called, names = _as_text(truth), _as_text(predicted), [*map(_label, classes)]
    compared = true.isin(names) & called.notna()
    n_compared, n_errors = int(compared.sum()), int((compared & (true != called)).sum())
    confusion = pd.crosstab(true.to_numpy(), called.fillna("not classified").to_numpy())
    columns = [*names, *confusion.columns.difference(names)]
    confusion = confusion.reindex(columns=columns, fill_value=0).rename_axis(
        index="class", columns=None
    )
    caption = "The samples by their true class, in rows, and by the call, in columns."
    return Section(
        answer=f"It is wrong for {n_errors:,} of the {counted(n_compared, 'sample')} labelled "
        "with one of its classes.",
        tables={"confusion": confusion},
        shown=[(confusion, caption)] if len(confusion) else [],
        summary={"n_compared": n_compared, "n_errors": n_errors},
    )


def _label(label: object) -> str:
    """Labels are compared as text, and 1.0 is 1, since each file's columns get their own type."""
    return str(label).removesuffix(".0")


def _as_text(labels: pd.Series) -> pd.Series:
    return labels.astype(object).map(_label, na_action="ignore").astype(object)


def _percent(share: float) -> str:
    return ">99%" if share > 0.99 else f"{share:.0%}"


def _cautions(table: pd.DataFrame, absent: pd.Index, n_genes: int) -> list[str]:
    lines = []
    if n_genes == 0:
        lines.append("The model has no genes, so it always calls the likeliest class.")
    if len(absent):
        lines.append(
            f"The file lacks {len(absent):,} of the model's {n_genes:,} genes: {listed(absent)}."
        )
    if "unlike_training" in table:
        lines += _likeness(table)
    if (empty := table["predicted"].isna() & (table["missing_genes"] == n_genes)).any():
        lines.append(
            f"Not classified, for want of the model's genes: {listed(table.index[empty])}."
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
