"""Are there other classes, and do they follow a known column?"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from microarray.clustering.consensus import Consensus
from microarray.core.columns import BATCH_WORDS, head_word
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted
from microarray.core.matrix import as_matrix
from microarray.discovery.arrays import Arrays, with_classes_restored
from microarray.discovery.associations import LEAST_TO_EQUAL, TRAITS
from microarray.discovery.discover import discover
from microarray.discovery.result import LEAST_SAMPLES_TO_TELL, Discovery, followed, odd_note
from microarray.discovery.subtypes import RESAMPLES, Subtypes, subtypes_from
from microarray.plot.sizes import heatmap_size, partition_size
from microarray.report.content import (
    TOO_FEW,
    WIDE,
    Caution,
    Picture,
    Section,
    annotated,
    later,
    not_applicable,
)
from microarray.report.sections.survival import with_log_rank, with_survival
from microarray.report.setting import Setting
from microarray.stats.contingency import cramers_v

TABLES = [
    "partitions",
    "partition_samples",
    "partition_columns",
    "partition_genes",
    "partition_survival",
    "partition_pathways",
    "subtypes",
    "subtype_genes",
]
_MOST_DRAWN = 3
_MARKERS_DRAWN, _MARKERS_NAMED = 48, 5
_OVERVIEW = ["sizes", "kind", "n_genes", "surprise", "p_value", "gap_p_value", "follows"]


def build(setting: Setting, **search: Any) -> Section:
    """With `search`, the keywords of ``microarray discover``, every candidate is shown."""
    if (n_samples := len(setting.dataset.X)) < LEAST_SAMPLES_TO_TELL and not search:
        return not_applicable(
            f"Too few samples to tell: class discovery needs {LEAST_SAMPLES_TO_TELL}, and "
            f"there are {n_samples}."
        )
    try:
        dataset = _searched(setting)
        arrays = Arrays.of(as_matrix(dataset))
        found = discover(arrays, **search, **setting.run)
    except InputError as error:
        return not_applicable(f"Class discovery could not be run. {error}")
    is_technical = [_is_technical(column, setting) for column in found.table["follows"]]
    significant = found.table.index[: found.n_significant]
    technical = significant.intersection(found.table.index[is_technical])
    findings, overview = significant.difference(technical), found.table.drop(technical)[_OVERVIEW]
    classes = findings.intersection(found.classes)
    is_new = any(not _repeats_groups(found.labels[number], setting) for number in classes)
    caption = (
        "A partition defines classes if both p-values are 0.05 or less; with only the first, it "
        "may divide a continuum. Sharp partitions have nearly error-free markers, and loose ones "
        "have many weaker markers."
    )
    drawn = findings[:_MOST_DRAWN] if len(significant) else found.table.index[:1]
    drawn = found.table.index if search else drawn
    public = shareable(found, dataset, setting.named_columns)
    odd = [Caution("outlying", odd_note(found.odd_arrays))] if len(found.odd_arrays) else []
    left_out = (
        f" {counted(len(found.odd_arrays), 'outlying array was', 'outlying arrays were')} excluded."
        if odd
        else ""
    )
    least = ""
    if search.get("replicates") is None and len(significant):
        least = " The test stops once its answer is plain, so its least p-value is 0.025."
    answer = _answer(found, classes, findings.difference(classes), is_new)
    section = Section(
        answer=f"{answer} {found.subsample_note}".strip(),
        paragraphs=[
            "The samples were searched for partitions without using their labels. Each p-value "
            "compares the result with the same search on data that have the same correlation "
            f"between genes but no classes.{least}{left_out}",
            *map(public.describe, drawn),
        ],
        pictures=[
            _picture(public, n, dataset, not is_new or n not in classes)
            for n in drawn
            if search or not _repeats_groups(found.labels[n], setting)  # They have their own.
        ],
        tables=_tables(found, dataset.genes),
        folded=[] if overview.empty else [(overview, caption)],
        summary={
            "verdict": found.verdict,
            "n_significant": found.n_significant,
            "partitions": found.table.reset_index().to_dict("records"),
            "classes": classes.tolist(),
            "technical": technical.tolist(),
            "odd_arrays": found.odd_arrays.tolist(),
            "n_searched": found.n_searched,
            "replicates_run": len(found.null),
            "subtypes": None,
        },
        methods=(
            "For class discovery, the arrays were normalised, and outlying "
            "ones were excluded. Partitions of the samples were sought by steepest ascent of the "
            "binomial surprise of TNoM scores (Ben-Dor et al. 2001), and by spectral clustering "
            "(Zelnik-Manor and Perona 2004). They were tested by repeating both searches on "
            f"{len(found.null)} random rotations of the samples (Langsrud 2005), with sequential "
            "stopping (Besag and Clifford 1991). A partition was taken to define classes if its "
            "markers separated them more than in simulated continuous gradients. "
            f"{found.subsample_note}"
        ).strip(),
        cautions=[*odd, *_artefacts(found, technical)],
        result=found,
    )
    if search and len(climbed := found.table.index[found.table["kind"] != "loose"]):
        section.pictures.append(Picture("search", "", (6, 4.2), later("search", found, climbed[0])))
    if found.verdict == "too few samples" and not search:
        answer = f"{TOO_FEW} to tell whether they form classes. Candidates are in partitions.tsv."
        return replace(section, answer=answer, paragraphs=[], pictures=[], folded=[])
    if setting.options.survival:
        section = with_survival(section, setting, found.labels)
    if classes.empty:
        return section
    divided = subtypes_from(arrays, found, findings, **setting.run)
    # Where the groups are the only classes, no test supports a finer division.
    if not is_new and not _repeats_groups(divided.labels, setting):
        return section
    return _with_subtypes(section, divided, dataset, setting, is_new)


def _tables(found: Discovery, annotations: pd.DataFrame) -> dict[str, pd.DataFrame]:
    samples = [found.labels.add_prefix("partition_"), found.firmness.add_prefix("firmness_")]
    is_odd = found.labels.index.isin(found.odd_arrays)
    parts = [found.genes(number).assign(partition=number) for number in found.table.index]
    return {
        "partitions": found.table,
        "partition_samples": pd.concat(samples, axis=1).assign(odd=is_odd).rename_axis("sample"),
        "partition_columns": found.associations.set_index("partition"),
        "partition_genes": annotated(pd.concat(parts or [pd.DataFrame()]), annotations),
    }


def _searched(setting: Setting) -> Dataset:
    """The data without the batches' effects, and without the columns that went with them."""
    dataset, given = setting.explored(), setting.dataset
    if setting.options.batch is None:
        return dataset
    given = setting.only_expressed(given)
    values = with_classes_restored(given.X.to_numpy(), dataset.X.to_numpy())
    sheet = dataset.samples
    varies = sheet.groupby(sheet[cast(str, setting.options.batch)].to_numpy()).nunique().max() > 1
    X = pd.DataFrame(values, dataset.X.index, dataset.X.columns, copy=False)
    return dataset.with_values(X, samples=sheet.loc[:, varies])


def _repeats_groups(labels: pd.Series, setting: Setting) -> bool:
    """Whether each class is one or more of the user's groups, but for a few samples."""
    if setting.labels is None:
        return False
    table = pd.crosstab(labels.to_numpy(), setting.labels.to_numpy()).to_numpy()
    is_no_finer = labels.nunique() == len(table) <= table.shape[1]
    return is_no_finer and bool(cramers_v(table) >= LEAST_TO_EQUAL)


def _is_technical(column: object, setting: Setting) -> bool:
    if not isinstance(column, str) or column == setting.options.group:
        return False
    return column in TRAITS or head_word(column) in BATCH_WORDS


def _artefacts(found: Discovery, technical: pd.Index) -> list[Caution]:
    if technical.empty:
        return []
    text = f"{_following(found, technical)} Such a split is probably technical."
    table = found.table.loc[technical, ["sizes", "n_genes", "p_value", "follows"]]
    return [Caution("technical partitions", text, table, "Partitions that are probably technical.")]


def _answer(found: Discovery, classes: pd.Index, gapless: pd.Index, is_new: bool) -> str:
    if not found.n_significant:
        return found.answer
    if classes.empty and gapless.empty:
        return (
            "No classes were found: the only significant splits reflect a batch or array quality."
        )
    if classes.empty:
        rest = replace(found, has_gap=False, p_value=found.table["p_value"][gapless[0]])
        return f"{rest.verdict_in_words} {_following(found, gapless)}"
    text = "No new classes: the samples cluster by your groups."
    if is_new:
        text = f"{found.classes_in_words(classes)} {_following(found, classes)}"
    if len(gapless):
        text += f" {_subject(gapless, 'has', 'have')} no clear gap, and may divide a continuum."
    return text


def _following(found: Discovery, numbers: pd.Index) -> str:
    columns = found.table["follows"][numbers].map(repr, na_action="ignore").astype(object)
    groups = columns.groupby(columns.where(columns.notna(), "no known column"), sort=False)
    return " ".join(
        f"{_subject(same.index, 'is', 'are')} associated with {name}." for name, same in groups
    )


def _subject(numbers: pd.Index, singular: str, plural: str) -> str:
    *others, last = map(str, numbers)
    if others:
        return f"Partitions {', '.join(others)} and {last} {plural}"
    return f"Partition {last} {singular}"


def _picture(found: Discovery, number: int, dataset: Dataset, folded: bool) -> Picture:
    standing = "" if number < found.n_significant else " (not significant)"
    return Picture(
        f"partition_{number}",
        f"Partition {number}{standing}: its marker genes, with the samples sorted by class. "
        "Firmness is the share of markers that assign a sample to its class.",
        partition_size(found.evidence[number].markers.shape[1], len(followed(found, number))),
        later("partition", found, number, names=dataset.genes.get("symbol")),
        folded,
    )


def _with_subtypes(
    section: Section, divided: Subtypes, dataset: Dataset, setting: Setting, is_new: bool
) -> Section:
    if _is_technical(divided.follows, setting):
        text = f"No subtypes are given, since the samples' clusters reflect {divided.follows!r}."
        return replace(section, cautions=[*section.cautions, Caution("technical subtypes", text)])
    numbers = divided.table.index
    markers = [annotated(divided.genes(label), dataset.genes) for label in numbers]
    called = (genes.get("symbol", genes.index.to_series()).dropna() for genes in markers)
    best = [", ".join(map(str, names.unique()[:_MARKERS_NAMED])) for names in called]
    drawn = pd.unique(pd.concat(top.head(_MARKERS_DRAWN // divided.k) for top in markers).index)
    once = np.flatnonzero(~dataset.X.columns.duplicated())
    values = dataset.take_genes(once[dataset.X.columns[once].get_indexer(drawn)])
    width, height = heatmap_size(len(drawn), len(dataset.X), 1)
    pictures = [
        Picture(
            "subtype_consensus",
            "Consensus matrix: how often two samples clustered together when samples and genes "
            "were resampled. Stable subtypes form solid blocks.",
            (6.5, 5.5),
            later("consensus", cast(Consensus, divided.consensus), divided.k),
            folded=True,
        ),
        Picture(
            "subtype_markers",
            "Top markers of each subtype. They were selected on these samples, so the pattern is "
            "not independent evidence.",
            (min(width, WIDE[0]), height),
            later("gene_heatmap", values, divided.labels),
        ),
    ]
    caption = "The subtypes. Confidence is how often a sample kept its subtype when resampled."
    table = [(divided.table.assign(markers=best), caption)]
    tables = {
        "subtypes": pd.concat([divided.labels, divided.confidence], axis=1).rename_axis("sample"),
        "subtype_genes": pd.concat(top.assign(subtype=label) for label, top in enumerate(markers)),
    }
    summary = {"k": divided.k, "sizes": divided.table["size"].tolist(), "follows": divided.follows}
    section = replace(
        section,
        answer=f"{section.answer} {divided.answer}" if is_new else section.answer,
        pictures=section.pictures + pictures * is_new,  # The user's groups have their own.
        tables=section.tables | tables,
        shown=section.shown + table * is_new,
        folded=section.folded + table * (not is_new),
        summary=section.summary | {"subtypes": summary},
        methods=f"{section.methods} Subtypes came from spectral clustering, their number from "
        f"silhouettes and eigenvalues, and their confidence from {RESAMPLES} resamples (Monti et "
        "al. 2003).",
    )
    tested = divided.labels if is_new and setting.options.survival else None
    return with_log_rank(section, setting, tested, "subtypes", "subtype_survival")


def shareable(found: Discovery, dataset: Dataset, named: Collection[str]) -> Discovery:
    """`found` without the values of the sheet's columns that the user did not name.

    It still says which column a partition follows, but not how: beside the figure, which has
    each sample's class, that would give each sample's value away.
    """
    private = [str(name) for name in dataset.samples if name not in named]
    links = found.associations
    details = links["detail"].mask(links["column"].isin(private), "see partition_columns.tsv")
    known = found.known.loc[:, [str(name) not in private for name in found.known]]
    return replace(found, known=known, associations=links.assign(detail=details))
