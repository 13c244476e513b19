"""One comparison over several studies, each prepared by itself; and its page."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed
from microarray.core.gene_names import current_symbols, one_symbol, symbols_in
from microarray.core.kinds import as_dataset
from microarray.core.labels import as_study
from microarray.core.matrix import Expression
from microarray.core.names import label_text
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, map_chunks
from microarray.differential.meta import METHODS, MetaAnalysis, hedges_g
from microarray.io.text import named
from microarray.plot.sizes import forest_size
from microarray.preprocessing.pipeline import Preparation
from microarray.report.content import Heading, Output, Page, Picture, Run, Section, later
from microarray.report.folder import FIGURES, PAGE, table_files
from microarray.report.methods import methods_paragraph
from microarray.report.sections.data import describe, preparation_notes
from microarray.report.setting import DesignOptions, Setting
from microarray.stats.moments import group_moments

FILES = [PAGE, FIGURES, *table_files(["genes", "listed_genes", "study_effects", "replication"])]
_GENES_SHOWN, _GENES_DRAWN = 25, 4
_HEADINGS = {
    "genes": Heading("meta", "Genes", "Which genes differ across the studies?"),
    "replication": Heading("meta", "Replication", "Do the studies agree?"),
}


def meta_analysis(
    studies: Mapping[str, Expression],
    y: str | Mapping[str, str],
    *,
    reference: Hashable | None = None,
    contrast: tuple[Hashable, Hashable] | None = None,
    subject: str | Mapping[str, str] | None = None,
    method: str = "moderated",
    min_studies: int = 2,
    preparation: Preparation | Mapping[str, Preparation] | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> MetaAnalysis:
    """Compare two groups in each of several studies, and combine the effects gene by gene.

    Parameters
    ----------
    studies : mapping of names to Dataset or AnnData
        As read, on any platforms. Genes are matched by symbol, each by its brightest probe.
    y : str, or a mapping with one for each study
        The sample column with the groups, which must have the same labels in every study.
    reference, contrast
        The group to subtract or, of more than two groups, the two to compare, as in `limma`.
    subject : str, or a mapping with one for some studies
        The sample column with the patient. A patient's samples of one group are averaged.
    method : {"moderated", "dl"}, default "moderated"
        The test of the combined effect. "dl" is DerSimonian and Laird's z test, as in R's
        metafor, which lists too many genes where a few studies disagree.
    min_studies : int, default 2
        A gene that fewer studies measure is not tested.
    preparation : Preparation, or a mapping with one for some studies
    n_jobs, progress
        As in `overabundance`.
    """
    check_choice(method, "method", METHODS)
    if not isinstance(studies, Mapping) or len(studies) < 2:
        raise InputError("A meta-analysis needs a mapping of two or more studies, by name.")
    check_count(min_studies, "min_studies", most=len(studies))
    datasets = {name: as_dataset(study) for name, study in studies.items()}
    counts = Counter(str(name) for data in datasets.values() for name in data.X.index.unique())
    if shared := [name for name, count in counts.items() if count > 1 and name.startswith("GSM")]:
        raise InputError(f"The studies are not independent: {listed(shared)} are in more than one.")
    jobs = []
    for name, dataset in datasets.items():
        group, patient = _of_study(y, name), _of_study(subject, name)
        options = DesignOptions(group, reference=reference, contrast=contrast, subject=patient)
        jobs.append((name, dataset, options, _of_study(preparation, name)))
    results = map_chunks(_one_study, None, jobs, n_jobs, progress, "Studies")
    tables, sizes, notes = (
        dict(zip(studies, part, strict=True)) for part in zip(*results, strict=True)
    )
    first = next(iter(sizes.values()))
    for name, size in sizes.items():
        spelling = [label_text(label).casefold() for label in size.index]
        if spelling[::-1] == (wanted := [label_text(label).casefold() for label in first.index]):
            tables[name]["effect"] *= -1
            size = size[::-1]
        elif spelling != wanted:
            raise InputError(
                f"{name} has the groups {listed(size.index)}, but the first study has "
                f"{listed(first.index)}. Give them the same labels, as with --merge NEW=OLD."
            )
        sizes[name] = size.set_axis(first.index)
    effects, variances = _joined(tables)
    _check_studies(effects, min_studies)
    by_study = pd.DataFrame(sizes).T.rename_axis("study")
    return MetaAnalysis(effects, variances, by_study, notes, method, min_studies)


def _check_studies(effects: pd.DataFrame, min_studies: int) -> None:
    """Each study must add evidence of its own to the others'."""
    n_studies, ask = effects.count(axis=1), "Give each one's symbols with --platform."
    if not (n_studies >= min_studies).any():
        raise InputError(f"No gene is in {min_studies} of the studies. {ask}")
    if len(apart := effects.columns[effects[n_studies > 1].count() == 0]):
        raise InputError(f"No gene of {listed(apart)} is in any other study. {ask}")
    for first, second in combinations(effects, 2):
        if (effects[first] - effects[second]).abs().median() < 1e-9:
            raise InputError(f"The studies are not independent: {second} is a copy of {first}.")


def _of_study(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else option


def _one_study(
    _: None, job: tuple[str, Dataset, DesignOptions, Preparation | None]
) -> tuple[pd.DataFrame, pd.Series, list[str]]:
    name, dataset, options, preparation = job
    with named(str(name)):
        setting = Setting.of(dataset, options, preparation, Run(rng=0, n_jobs=1, progress=None))
        if setting.design is None or setting.labels is None:
            raise InputError("A meta-analysis needs a column with two groups.")
        study = setting.design.averaged().study
        sides = setting.sides[setting.design.study.labelled]
        if options.subject is not None:
            sides = sides[study.matrix.samples]
        study = as_study(study.matrix.values, sides.array, two_groups=True)
    moments = group_moments(study.matrix.values, study.codes)
    effect, variance = hedges_g(moments)
    genes = setting.dataset.genes
    cells = genes.get("symbol", genes.index).tolist()
    names = [one_symbol(cell) or "///".join(symbols_in(cell)) for cell in cells]
    brightness = moments.mean.sum(axis=0)
    table = pd.DataFrame({"effect": effect, "variance": variance}, names).iloc[
        np.argsort(-brightness, kind="stable")
    ]
    table = table[(table.index != "") & table["effect"].notna()]
    sizes = pd.Series(study.sizes, study.labels)
    return table[~table.index.duplicated()], sizes, [describe(setting), *preparation_notes(setting)]


def _joined(tables: dict[str, pd.DataFrame]) -> list[pd.DataFrame]:
    """Effects and variances as genes × studies, with a former symbol's beside today's."""
    names = pd.concat(
        pd.Series(current_symbols(table.index.tolist()), table.index) for table in tables.values()
    ).dropna()
    names = names[~names.index.duplicated()]
    synonyms = defaultdict(list)
    renamed: dict[Hashable, Hashable] = {}
    for name, gene in names[names.duplicated(keep=False)].items():
        synonyms[gene].append(name)
    for gene, spellings in synonyms.items():
        # Names that one study gives to different rows are kept apart.
        if all(sum(name in table.index for name in spellings) < 2 for table in tables.values()):
            renamed |= dict.fromkeys(spellings, gene if gene in spellings else spellings[0])
    parts = {study: table.rename(renamed) for study, table in tables.items()}
    joined = pd.concat(parts, axis=1, sort=True).rename_axis("gene")
    return [pd.DataFrame(joined.xs(name, axis=1, level=1)) for name in ("effect", "variance")]


def output_of(result: MetaAnalysis, fdr: float, sources: list[str]) -> Output:
    """The files and the page of ``microarray meta``. `sources` say what was downloaded."""
    found, held = result.genes(fdr), result.replication(fdr)
    ranked = result.genes(1)
    pictures = [
        Picture(
            f"forest_{rank}",
            f"The effect of {gene} in each study and combined, with 95% confidence intervals.",
            forest_size(len(held)),
            later("forest", result, gene),
        )
        for rank, gene in enumerate(found.index[:_GENES_DRAWN], start=1)
    ]
    caption = (
        f"The top genes. The effect is {result.direction}, in standard deviations, and i2 is the "
        "share of its variation that is due to differences between studies. All are in genes.tsv."
    )
    shown = ["effect", "ci_low", "ci_high", "q_value", "i2", "n_studies", "carried_by"]
    genes = Section(
        result.answer(fdr), pictures=pictures, shown=[(ranked[shown].head(_GENES_SHOWN), caption)]
    )
    agreement = held["same_direction"].dropna()
    answer = "Without any one study, the others list no gene, so replication can't be checked."
    if len(agreement):
        answer = (
            "Of the genes that the other studies list, the share that goes the same way in the "
            f"remaining one is {', '.join(f'{s:.0%} in {name}' for name, s in agreement.items())}. "
            "By chance it would be 50%."
        )
    caption = (
        "Each study's group sizes, and how the list from the other studies holds in it. "
        "Replicated genes go the same way and have p ≤ 0.05, as 2.5% would by chance."
    )
    sections = {
        "genes": genes,
        "replication": Section(answer, shown=[(result.sizes.join(held), caption)]),
    }
    test = "a z test"
    if result.method == "moderated":
        test = "a t test, with each gene's heterogeneity moderated across genes (Smyth 2004)"
    methods = [
        *sources,
        *(f"{name}: {' '.join(notes)}" for name, notes in result.notes.items()),
        "Genes were matched by symbol, each by its brightest probe. Standardised mean differences "
        "(Hedges 1981) were combined with random effects (DerSimonian and Laird 1986) for genes "
        f"in at least {result.min_studies} studies, and tested by {test}. The false discovery rate "
        "was controlled as by Benjamini and Hochberg 1995.",
    ]
    description = f"{len(held)} studies, with {result.sizes.sum().sum():,} samples in all."
    page = Page("Meta-analysis", description, [], _HEADINGS, sections, methods_paragraph(methods))
    effects = result.effects.add_prefix("effect_").join(result.variances.add_prefix("variance_"))
    tables = {
        "listed_genes": found,
        "genes": result.table,
        "study_effects": effects,
        "replication": held,
    }
    summary: dict[str, Any] = {"method": result.method, "fdr": fdr, "direction": result.direction}
    summary |= {"sizes": result.sizes.to_dict("index"), "replication": held.to_dict("index")}
    summary |= {"n_tested": len(ranked), "n_significant": len(found)}
    return Output("meta", summary, tables, pictures, lines=[genes.answer, answer], page=page)
