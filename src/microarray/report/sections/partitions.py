"""Are there other classes, and do they follow a known column?"""

import pandas as pd

from microarray import plot
from microarray.core.errors import InputError
from microarray.discovery.discover import discover
from microarray.discovery.result import LEAST_SAMPLES_TO_TELL, Discovery
from microarray.plot.discovery import partition_size
from microarray.report.content import Picture, Section, annotated, not_applicable
from microarray.report.privacy import shareable
from microarray.report.sections.survival import with_survival
from microarray.report.setting import Setting

_MOST_DRAWN = 3


def build(setting: Setting) -> Section:
    if (n_samples := len(setting.explored.X)) < LEAST_SAMPLES_TO_TELL:
        return not_applicable(
            f"Too few samples to tell: testing for classes takes {LEAST_SAMPLES_TO_TELL}, and "
            f"there are {n_samples}."
        )
    try:
        found = discover(setting.explored, **setting.run)
    except InputError as error:
        return not_applicable(f"The search can't be made. {error}")
    overview = found.table[["sizes", "n_genes", "surprise", "p_value", "follows"]]
    caption = (
        "Each partition was sought without the genes of those before it. Only those with p ≤ 0.05 "
        "are findings. One that follows a batch, a source or the arrays' brightness is more "
        "likely an artefact than biology."
    )
    drawn = found.table.index[: min(_MOST_DRAWN, max(1, found.n_significant))]
    public = shareable(found, setting.explored, setting.named_columns)
    section = Section(
        answer=_answer(public),
        paragraphs=[
            "With the labels hidden, the samples were searched for two classes that many genes "
            "separate sharply. A search always finds something, so each p-value comes from the "
            "same search on data with the same correlation between genes and no classes.",
            *map(public.describe, drawn),
        ],
        pictures=[
            _picture(public, number, setting.explored.genes.get("symbol")) for number in drawn
        ],
        tables=partition_tables(found, setting.explored.genes),
        shown=[] if overview.empty else [(overview, caption)],
        summary={
            "verdict": found.verdict,
            "n_significant": found.n_significant,
            "partitions": found.table.reset_index().to_dict("records"),
        },
        methods=(
            "Partitions of the samples were sought by steepest ascent of the binomial surprise of "
            "TNoM scores (Ben-Dor et al. 2001), and ranked by how far apart the classes lie on "
            "their best genes and by that surprise. They were tested by repeating the search on "
            f"{len(found.null)} random rotations of the samples (Langsrud 2005), with sequential "
            "stopping (Besag and Clifford 1991)."
        ),
        result=found,
    )
    return with_survival(section, setting, found.labels) if setting.survival else section


def partition_tables(found: Discovery, annotations: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A discovery's tables by name, for the report and for ``microarray discover``."""
    samples = [found.labels.add_prefix("partition_"), found.firmness.add_prefix("firmness_")]
    parts = [found.genes(number).assign(partition=number) for number in found.table.index]
    return {
        "partitions": found.table,
        "partition_samples": pd.concat(samples, axis=1).rename_axis("sample"),
        "partition_columns": found.associations.set_index("partition"),
        "partition_genes": annotated(pd.concat(parts or [pd.DataFrame()]), annotations),
    }


def _answer(found: Discovery) -> str:
    follows = found.table["follows"].head(found.n_significant)
    sentences = [found.answer]
    for column, numbers in follows.groupby(follows, sort=False).groups.items():
        sentences.append(f"{_subject(numbers)} {column!r}.")
    if follows.isna().any():
        sentences.append(f"{_subject(follows.index[follows.isna()])} no known column.")
    return " ".join(sentences)


def _subject(numbers: pd.Index) -> str:
    *others, last = map(str, numbers)
    return (
        f"Partitions {', '.join(others)} and {last} follow"
        if others
        else f"Partition {last} follows"
    )


def _picture(found: Discovery, number: int, symbols: pd.Series | None) -> Picture:
    standing = "" if number < found.n_significant else ", which is a candidate and no finding"
    return Picture(
        f"partition_{number}",
        f"Partition {number}{standing}. Columns are the samples by class, and rows its best genes. "
        "Firmness is the share of those genes that put a sample in its class.",
        partition_size(found, number),
        lambda ax: plot.partition(found, number, names=symbols, ax=ax),
    )
