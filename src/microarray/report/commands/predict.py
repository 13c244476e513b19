"""``microarray predict``: a saved model's calls for new samples."""

from typing import Any

import pandas as pd

from microarray.classification.model import Model
from microarray.core.dataset import Dataset
from microarray.core.errors import counted, listed
from microarray.report.content import Output

FILES = ["predictions.tsv"]
_MOST_SAMPLES_SHOWN = 10


def run(model: Model, dataset: Dataset, group: str | None, allowed: dict[str, bool]) -> Output:
    """`group` is the column of true classes, and `allowed` are keywords of `Model.table`."""
    table, absent = model.table(dataset, **allowed), model.absent_genes(dataset)
    counts = table["predicted"].value_counts().reindex(model.classes_, fill_value=0)
    called = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    lines = [f"Of {counted(len(table), 'sample')}, the model calls {called}."]
    facts: dict[str, Any] = {"predicted": counts, "absent_genes": absent}
    if "unlike_training" in table:
        facts["unlike_training"] = table.index[table["unlike_training"]]
    if len(table) <= _MOST_SAMPLES_SHOWN:
        lines += [f"  {name}: {label}" for name, label in table["predicted"].dropna().items()]
    lines += _cautions(table, absent, len(model.genes))
    if group is not None:
        truth = dataset.samples[group]
        table.insert(0, "class", truth)
        facts |= _errors(truth, table["predicted"], model.classes_)
        lines.append(
            f"It is wrong for {facts['n_errors']:,} of the "
            f"{counted(facts['n_compared'], 'sample')} labelled with one of its classes."
        )
    return Output("predict", facts, {"predictions": table.rename_axis("sample")}, lines=lines)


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


def _errors(truth: pd.Series, predicted: pd.Series, classes: Any) -> dict[str, int]:
    """Labels are compared as text, and 1.0 is 1, since each file's columns get their own type."""

    def text(labels: Any) -> pd.Series:
        return pd.Series([str(label).removesuffix(".0") for label in labels], dtype=object)

    compared = text(truth).isin(text(classes)) & predicted.notna().to_numpy()
    wrong = compared & (text(truth) != text(predicted))
    return {"n_compared": int(compared.sum()), "n_errors": int(wrong.sum())}
