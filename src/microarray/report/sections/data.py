"""What was read and done, and how the arrays compare."""

from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.clustering.pca import pca
from microarray.core.copies import describe_copies
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.features import feature_noun
from microarray.core.labels import lone_note
from microarray.preprocessing.pipeline import Prepared, prepare
from microarray.preprocessing.quality import LEAST_SAMPLES, array_quality
from microarray.report.content import WIDE, Caution, Picture, Section, later
from microarray.report.setting import Setting
from microarray.stats.counts import LEAST_READS

TABLES = ["arrays"]
_MA_PLOTS_ABREAST, _MOST_MA_PLOTS = 4, 200
_PROBE_LEVEL_CAPTIONS = {
    "rle": "Relative log expression: each probe set's value minus its median over the arrays. A "
    "good array's box "
    "is narrow and centred on 0.",
    "nuse": "Normalised unscaled standard errors: the disagreement of probes within probe sets, "
    "relative to the other arrays"
    ". A median above the dashed line marks a poor scan.",
}


def build(setting: Setting) -> Section:
    dataset, labels = setting.dataset, setting.labels
    quality = array_quality(dataset)
    flagged = quality.loc[quality["outlying"] != "", "outlying"]
    samples = quality.rename_axis("sample")
    if labels is not None:
        samples.insert(0, "group", labels.array)
    paragraphs = [" ".join(preparation_notes(setting))]
    answer = f"Outlying arrays: {len(flagged) or 'none'} of {len(quality):,}."
    if len(quality) < LEAST_SAMPLES:
        answer = f"Outlying arrays can be detected only among {LEAST_SAMPLES} or more."
    paragraphs.append("Arrays were compared by median, spread, missing values and correlation.")
    pictures = [
        Picture(
            "distributions",
            "Each array's median, quartiles, and 5th and 95th percentiles.",
            WIDE,
            later("samples.boxes", quality, labels, "expression"),
        )
    ]
    methods = ""
    if dataset.scans is not None:
        for name, text in _PROBE_LEVEL_CAPTIONS.items():
            table = quality.assign(**getattr(dataset.scans, name).reindex(quality.index))
            pictures.append(Picture(name, text, WIDE, later("samples.boxes", table, labels, name)))
        methods = "The scans were checked by RLE and NUSE (Bolstad et al. 2005)."
    pictures += _ma_plots(dataset)
    try:
        components = pca(setting.explored(), 2)
    except InputError as error:
        paragraphs.append(f"There is no PCA. {error}")
    else:
        samples[components.scores.columns] = components.scores.to_numpy()
        caption = "PCA of the samples. An isolated point may be an outlying array."
        columns = {name: dataset.samples[name] for name in setting.named_columns}
        if labels is not None:
            columns[str(labels.name)] = labels
        variants = {name: later("pca", components, column) for name, column in columns.items()}
        pictures.append(Picture("pca", caption, (8.0, 5.0), variants or later("pca", components)))
    reasons = flagged.rename_axis("sample").to_frame("reason")
    return Section(
        answer=answer,
        paragraphs=paragraphs,
        pictures=pictures,
        tables={"arrays": samples},
        summary={"outlying": flagged},
        methods=methods,
        cautions=_odd_arrays(flagged),
        shown=[] if flagged.empty else [(reasons, "Outlying arrays.")],
        result=quality,
    )


def _ma_plots(dataset: Dataset) -> list[Picture]:
    known = dataset.origin.ma_values or {}
    names = [name for name in dataset.X.index if name in known]
    starts = range(0, min(len(names), _MOST_MA_PLOTS), _MA_PLOTS_ABREAST)
    pages = [names[start : start + _MA_PLOTS_ABREAST] for start in starts]
    plots = {
        " to ".join(dict.fromkeys([page[0], page[-1]])): later(
            "ma_arrays", {name: known[name] for name in page}
        )
        for page in pages
    }
    caption = (
        "MA plots: each spot's log2 ratio of Cy5 to Cy3 (M) against its mean log2 intensity (A), "
        "before and after loess normalisation. Afterwards the curve should lie along 0."
    )
    if len(names) > _MOST_MA_PLOTS:
        caption += f" The first {_MOST_MA_PLOTS} arrays are shown."
    return [Picture("ma_arrays", caption, (8.0, 4.6), plots)] if plots else []


def _odd_arrays(flagged: pd.Series) -> list[Caution]:
    cautions, is_bad_scan = [], np.array(["NUSE" in why or "RLE" in why for why in flagged], bool)
    if bad := flagged.index[is_bad_scan].tolist():
        text = (
            f"The probe-level checks flag {counted(len(bad), 'scan')}, kept in the analysis: "
            f"{listed(bad)}. A poor scan also affects the others' RMA values, so rerun without it."
        )
        cautions.append(Caution("scans", text))
    if odd := flagged.index[~is_bad_scan].tolist():
        text = (
            f"{counted(len(odd), 'outlying array was', 'outlying arrays were')} kept in the "
            f"analysis: {listed(odd, 4)}. Check for a technical fault or an unusual sample."
        )
        cautions.append(Caution("outlying", text))
    return cautions


def preparation_notes(setting: Setting) -> list[str]:
    """All that was done to the values, in sentences that suit a paper too."""
    notes = [*filter(None, [setting.dataset.origin.methods]), *setting.prepared.notes]
    if (expressed := setting.expressed) is not None:
        notes.append(
            f"Of {counted(len(expressed), 'gene')}, {expressed.sum():,} had about {LEAST_READS} "
            "reads in as many samples as the smallest group has (Chen et al. 2016), and were "
            "analysed. limma analysed them as log2 counts per million, with the precision weights "
            "of voom (Law et al. 2014)."
        )
    elif setting.design and setting.design.study.whole.scale.needs_trend:
        notes.append(
            "As the values come from sequencing, limma's prior variance follows each gene's "
            "average expression (limma-trend; Law et al. 2014)."
        )
    if setting.options.batch is not None:
        notes.append(
            "For PCA, heat maps, clustering and class discovery, each gene's "
            f"differences between the batches of {setting.options.batch!r} were removed, by "
            "a linear model without the groups."
        )
        if setting.model is not None:
            notes.append("The tests used the uncorrected values, with batch as a covariate.")
    return notes


def levelling(prepared: Prepared) -> list[Caution]:
    """That the arrays were not comparable, and what became of them."""
    if not prepared.uneven:
        return []
    outcome = (
        "so they were normalised first; --normalize none leaves them as they are"
        if prepared.levelled
        else "and have too few genes to be normalised: differences may be technical"
    )
    return [Caution("levelling", f"The arrays differ in brightness or spread, {outcome}.")]


def effect_of_normalisation(setting: Setting) -> str:
    """A sentence for the answer, where the gene list depends on the normalisation."""
    prepared = setting.prepared
    if all(step["step"] != "normalize" for step in prepared.steps):
        return ""
    try:
        plain = prepare(prepared.raw, replace(prepared.preparation, normalize="none"))
        without = set(replace(setting, prepared=plain).comparison.genes().index)
    except InputError:  # as where no gene would pass the filters
        return ""
    found = set(setting.comparison.genes().index)
    if len(found ^ without) <= max(len(found), len(without)) / 10:
        return ""
    shared = f", with {len(found & without):,} in common" if found and without else ""
    return (
        " Normalisation changes the list: it has "
        f"{counted(len(found), feature_noun(setting.dataset.genes))}, against {len(without):,} "
        f"with --normalize none{shared}."
    )


def describe(setting: Setting) -> str:
    """The study's size and groups, in a sentence or two."""
    values, labels = setting.dataset.X.to_numpy(), setting.labels
    features = counted(values.shape[1], feature_noun(setting.dataset.genes))
    text = f"The study has {features} in {counted(len(values), 'sample')}"
    if n_missing := np.count_nonzero(np.isnan(values)):
        text += f", with {counted(int(n_missing), 'value')} missing ({n_missing / values.size:.1%})"
    if setting.copies:
        text = f"{describe_copies(setting.copies)} {text}"
    text += "."
    if labels is not None:
        sizes = (f"{label} ({n})" for label, n in labels.value_counts(sort=False).items())
        by = "" if setting.options.formula else f", by {setting.options.group!r},"
        text += f" The groups{by} are {', '.join(sizes)}."
    if setting.design is None:
        return text
    if (subjects := setting.design.subjects) is not None:
        text += (
            f" The samples come from {subjects.max() + 1} subjects ({setting.subject_column!r})."
        )
    study = setting.design.study
    if study.lone:
        text += f" {lone_note(study.lone)}"
    lone = [sample for _, sample in study.lone]
    if unlabelled := [name for name in study.whole.samples[~study.labelled] if name not in lone]:
        text += (
            f" Left out of the comparisons because they have no label: "
            f"{counted(len(unlabelled), 'sample')} ({listed(unlabelled, 3)})."
        )
    return text
