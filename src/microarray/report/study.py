"""The whole study in one call."""

import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, listed
from microarray.core.kinds import as_dataset
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, blas_threads, waiting
from microarray.core.results import Result
from microarray.core.scale import COUNTS, SCALES
from microarray.differential.compare import MethodComparison
from microarray.differential.findings import Contrasts, Criterion
from microarray.enrichment.gene_sets import GeneSets
from microarray.preprocessing.pipeline import Preparation
from microarray.report.content import (
    DPI,
    Caution,
    Colored,
    Output,
    Page,
    Run,
    Section,
    answers_once,
)
from microarray.report.drawing_process import draw_ahead, drawing_processes
from microarray.report.folder import FIGURES, PAGE, WORKBOOK, as_json, check_folder, table_files
from microarray.report.gene_set_choice import GeneSetChoice
from microarray.report.methods import methods_paragraph, versions
from microarray.report.saving import save
from microarray.report.sections import SECTIONS
from microarray.report.sections.data import describe, levelling, preparation_notes
from microarray.report.setting import Setting
from microarray.stats.contrasts import Contrast, SeveralContrasts
from microarray.stats.design import DesignOptions
from microarray.stats.permutations import MOST_PERMUTATIONS, Seed, root_seed
from microcore import simd_level

COMMAND = "analyze"
_OF_SURVIVAL = "survival", "risk_score"  # the first name stands for both


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """What `ma.analyze` found. ``analysis[section]`` is that section's own result.

    It refers to the study's values, without a copy of them, so do not change them in place.

    Attributes
    ----------
    title : str
        What the report calls the study.
    invocation : str
        The command or call that repeats the run.
    inputs : dict
        The inputs' checksums.
    """

    setting: Setting
    sections: Mapping[str, Section]
    title: str
    invocation: str
    inputs: dict[str, Any]

    def __getitem__(self, section: str) -> Any:
        """The result of a section that was run, or None if it could not apply."""
        return self.sections[section].result

    @property
    def description(self) -> str:
        """The study's size and groups."""
        return describe(self.setting)

    @property
    def contrasts(self) -> Contrasts[MethodComparison]:
        """Each of several contrasts' result, by name. ``analysis["genes"]`` is the overall test."""
        return self.setting.contrasts

    @property
    def preparation_notes(self) -> list[str]:
        """What was done to the values."""
        return preparation_notes(self.setting)

    @property
    def top_genes(self) -> pd.DataFrame:
        """The first ten findings, in brief; empty if there are none."""
        for name in "genes", "survival":
            if name in self.sections and (genes := self.sections[name].gene_table) is not None:
                effects = "log2_fold_change", "log2_range", "higher_in", "log_hazard_ratio"
                columns = ["symbol", *effects, self.setting.criterion.column, "tnom"]
                return genes.findings.head(10).filter(columns)
        return pd.DataFrame()

    @property
    def cautions(self) -> list[Caution]:
        """What threatens the answers, such as a batch that the groups follow. Each has a `text`."""
        own = [caution for section in self.sections.values() for caution in section.cautions]
        # Odd arrays are named once, by the first section that met any.
        odd = [caution for caution in own if caution.kind == "outlying"]
        own = [caution for caution in own if caution.kind != "outlying" or caution is odd[0]]
        if self.setting.prepared.scale == "z-score":
            own.insert(0, Caution("scale", f"The values are {SCALES['z-score']}."))
        return [*self.setting.cautions, *levelling(self.setting.prepared), *own]

    @property
    def answers(self) -> dict[str, str]:
        """Each question with its answer."""
        return {
            SECTIONS[name].question: section.answer
            for name, section in self.sections.items()
            if SECTIONS[name].question
        }

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its file. The listed genes come first."""
        parts = self.sections.values()
        lists = [part.gene_table.findings for part in parts if part.gene_table is not None]
        tables = {name: table for part in parts for name, table in part.tables.items()}
        return {"listed_genes": lists[0], **tables} if lists else tables

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        setting = self.setting
        done = [section.methods for section in self.sections.values() if section.has_details]
        sources = [f"{download}." for download in setting.dataset.origin.downloads]
        sentences = [*sources, self.description, *self.preparation_notes, *done]
        return methods_paragraph(sentences, setting.run["rng"])

    @property
    def summary(self) -> dict[str, Any]:
        """What goes into ``summary.json``."""
        setting, labels, design = self.setting, self.setting.labels, self.setting.design
        values = setting.dataset.X.to_numpy()
        summary = {
            "invocation": self.invocation,
            "seed": setting.run["rng"],
            "versions": versions(),
            "simd": simd_level(),
            "input": self.inputs,
            "preparation": setting.prepared.steps,
            "n_samples": values.shape[0],
            "n_genes": values.shape[1],
            "copies": setting.copies,
            "n_missing": np.count_nonzero(np.isnan(values)),
            "design": {
                "group": setting.options.group,
                "sizes": {} if labels is None else dict(labels.value_counts(sort=False).items()),
                "n_unlabelled": 0 if design is None else design.study.n_unlabelled,
                "contrast": setting.options.contrast,
                "covariates": setting.options.covariate_names,
                "pair": setting.options.pair,
                "formula": setting.options.formula,
                "subject": setting.subject_column,
                "correlation": None
                if design is None or design.subject is None
                else design.correlation,
                "batch": setting.options.batch,
                "fdr": setting.fdr,
                "fwer": setting.fdr if setting.criterion.error_rate == "FWER" else None,
                "fold_change": setting.criterion.fold_change,
            },
        }
        summary["cautions"] = [
            {"kind": caution.kind, "text": caution.text, "column": caution.column}
            for caution in self.cautions
        ]
        for name in SECTIONS:
            if (section := self.sections.get(name)) is None:
                summary[name] = {"status": "skipped"}
            else:
                status = "done" if section.applies else "not applicable"
                summary[name] = {"status": status, "answer": section.answer, **section.summary}
        return as_json(summary)

    def save(self, out: str | PathLike[str], *, dpi: int = DPI) -> Path:
        """Write the report, the tables and the figures (PNGs at `dpi`). Returns the page's path."""
        run = self.setting.run
        with waiting(run["progress"], "Summarising"):
            output = self._output()
        save(output, Path(out), run["progress"], run["n_jobs"], dpi)
        return Path(out, PAGE)

    def _output(self) -> Output:
        from microarray.report.workbook import workbook

        setting, tables = self.setting, self.tables
        abridged = {n: t for part in self.sections.values() for n, t in part.abridged.items()}
        page = Page(
            title="Gene-expression report",
            subject=self.title,
            description=self.description,
            cautions=self.cautions,
            headings=SECTIONS,
            sections=self.sections,
            methods=self.methods,
            invocation=self.invocation,
            files=self.inputs["files"],
            values=setting.without_batches().X,
            groups=setting.labels,
        )
        return Output(
            COMMAND,
            self.summary,
            tables,
            pictures=[picture for part in self.sections.values() for picture in part.pictures],
            files={WORKBOOK: lambda path: path.write_bytes(workbook(tables | abridged))},
            page=page,
            colored=_colored(setting),
        )

    def _headline(self) -> str:
        answers = (
            f"{question}\n  {answer}"
            for question, _, answer in answers_once(SECTIONS, self.sections)
        )
        return "\n".join([self.description, *(caution.text for caution in self.cautions), *answers])

    def _preview(self) -> pd.DataFrame:
        return self.top_genes


def analyze(
    dataset: Expression,
    group: str | None = None,
    *,
    formula: str | None = None,
    reference: Hashable | list[Hashable] | None = None,
    contrast: Contrast | SeveralContrasts | None = None,
    covariates: str | Sequence[str] = (),
    pair: str | None = None,
    subject: str | None = None,
    batch: str | None = None,
    survival: tuple[str | tuple[str, str], str] | None = None,
    event_value: Hashable | None = None,
    show: str | Sequence[str] = (),
    method: str = "limma",
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    permutations: int = 10_000,
    gene_sets: GeneSets | None = None,
    set_sizes: tuple[int, int] | None = None,
    ignore_case: bool = False,
    preparation: Preparation | None = None,
    only: str | Iterable[str] | None = None,
    skip: str | Iterable[str] = (),
    out: str | PathLike[str] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Analysis:
    """Do the whole study, as ``microarray analyze`` does.

    Parameters
    ----------
    dataset : Dataset, AnnData or DataFrame of shape (n_samples, n_genes)
        As read. Logs are taken where the values are linear.
    group : str, optional
        The sample column with the groups, or with amounts for a slope. Without it or a formula,
        only unsupervised analyses are run.
    formula, reference, contrast
        As in `limma`.
    covariates : str or list of str
        Sample columns to adjust for.
    pair, subject, batch : str, optional
        Sample columns, as in `limma`.
    survival : (str, str), optional
        The sample columns of `cox`'s `time` and `event`. It adds the sections "survival" and
        "risk_score".
    event_value : optional
        The value that marks the event, as in `cox`.
    show : str or list of str
        Further sample columns for the figures. A column that no argument names is never shown
        sample by sample, since the page is made to be sent on.
    method : {"limma", "sam", "tnom"}
        Whose list of genes is presented, as in `compare_methods`.
    fdr, fwer : float, optional
        The gene list's false discovery rate (by default 0.05), or its family-wise error rate.
    fold_change : float, optional
        List the genes that change by significantly more than this ratio, such as 1.5.
    permutations : int
        For the test of overabundance.
    gene_sets : str, path or mapping, optional
        For the section on pathways, as in `gene_set_test`; by default GO's processes.
    set_sizes, ignore_case
        As `gene_set_test`'s ``(min_size, max_size)`` and ``ignore_case``.
    preparation : Preparation, optional
        The scale, normalisation, filters and imputation.
    only, skip : str or list of str
        Sections, of "genes", "pathways", "survival", "data", "overabundance", "clusters",
        "discovery" and "classifier".
    out : path, optional
        A folder to save the report in.
    rng : int or Generator
        Each section gets this seed, so its function gives the same with the same ``rng``.
    n_jobs, progress
        As in `overabundance`.

    Examples
    --------
    >>> import microarray as ma
    >>> analysis = analyze(ma.datasets.golub(), "class", only="overabundance")
    >>> analysis["overabundance"].verdict
    'signal'
    """
    names = _chosen(only, skip)
    if not survival:
        if asked := [name for name in _as_tuple(only) if name in _OF_SURVIVAL]:
            raise InputError(f"The section {asked[0]!r} needs --survival TIME EVENT.")
        names = [name for name in names if name not in _OF_SURVIVAL]
    if out is not None:
        check_out(Path(out), names)
    given_data = as_dataset(dataset)
    choice = GeneSetChoice.of(gene_sets, set_sizes, ignore_case, given_data)
    options = DesignOptions(
        group,
        formula=formula,
        reference=reference,
        contrast=contrast,
        covariates=_as_tuple(covariates) or None,
        pair=pair,
        subject=subject,
        batch=batch,
        survival=(survival,) if isinstance(survival, str) else tuple(survival or ()),
        event_value=event_value,
    )
    show = _as_tuple(show)
    permutations = check_count(permutations, "permutations", most=MOST_PERMUTATIONS)
    criterion = Criterion().given(fdr, fwer, fold_change)
    seed = check_count(rng, "rng", least=0) if isinstance(rng, Integral) else root_seed(rng)
    run = Run(rng=seed, n_jobs=n_jobs, progress=progress)
    others: dict[str, Any] = {"show": show, "criterion": criterion, "method": method}
    others |= {"permutations": permutations, "gene_sets": choice}
    setting = Setting.of(given_data, options, preparation, run, **others)
    is_clipped = preparation and (preparation.floor, preparation.ceiling) != (None, None)
    if is_clipped and setting.prepared.scale in COUNTS and setting.design:
        raise InputError(
            "--floor and --ceiling do not apply to read counts, which voom filters by expression. "
            "If the values are intensities, add --scale linear."
        )
    skipped = "risk_score" if "survival" in names and "risk_score" not in names else None
    given = options.stated | {"show": show or None, "permutations": permutations}
    given |= {"method": None if method == "limma" else method}
    given |= {"fdr": fdr, "fwer": fwer, "fold_change": fold_change} | choice.arguments
    given |= {"preparation": preparation, "only": names, "skip": skipped, "rng": seed}
    arguments = ", ".join(f"{key}={value!r}" for key, value in given.items() if value is not None)
    with waiting(progress, "Preparing"):
        checksum = hashlib.sha256(as_matrix(given_data).by_gene.data).hexdigest()
    inputs = {
        "files": {"expression": {"name": "values, as genes × samples doubles", "sha256": checksum}},
        "downloads": [download._asdict() for download in given_data.origin.downloads],
        "preparation": asdict(preparation or Preparation()),
    }
    call = f"ma.analyze(dataset, {arguments})"
    if out is None:
        return Analysis(setting, _sections(setting, names), "", call, inputs)
    with drawing_processes(1):  # which draws each section's figures while the next one runs
        analysis = Analysis(setting, _sections(setting, names), "", call, inputs)
        analysis.save(out)
    return analysis


def _sections(setting: Setting, names: list[str]) -> dict[str, Section]:
    sections = {}
    for name in names:
        # Between small products, BLAS's threads would spin on the cores that others need.
        with waiting(setting.run["progress"], SECTIONS[name].title), blas_threads():
            sections[name] = SECTIONS[name].load().build(setting)
        draw_ahead(sections[name].pictures, _colored(setting))
    with waiting(setting.run["progress"], "Summarising"):
        if "pathways" in sections:
            SECTIONS["pathways"].load().describe_lists(setting, sections)
        columns = [caution.column for caution in setting.cautions if caution.kind == "confounding"]
    for name in {"genes", "pathways"} & set(sections) if columns else ():
        if sections[name].applies:
            caution = f" Caution: the groups are confounded with {listed(columns)}."
            sections[name] = replace(sections[name], answer=sections[name].answer + caution)
    return sections


def check_out(out: Path, only: Iterable[str] | None, skip: Iterable[str] = ()) -> None:
    """Refuse now a folder that could not take these sections' files."""
    # Lazy, so that later sections load their libraries while the first figures are drawn.
    tables = (table for name in _chosen(only, skip) for table in SECTIONS[name].load().TABLES)
    check_folder(out, COMMAND, chain([PAGE, WORKBOOK, FIGURES], table_files(tables)))


def _colored(setting: Setting) -> Colored:
    columns = [setting.dataset.samples[name] for name in setting.named_columns]
    return Colored(() if setting.labels is None else tuple(setting.labels.cat.categories), columns)


def _as_tuple(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)


def _chosen(only: str | Iterable[str] | None, skip: str | Iterable[str]) -> list[str]:
    wanted, unwanted = _as_tuple(only) or tuple(SECTIONS), _as_tuple(skip)
    for name in *wanted, *unwanted:
        check_choice(name, "A section", SECTIONS)
    wanted, unwanted = (some + _OF_SURVIVAL * ("survival" in some) for some in (wanted, unwanted))
    if not (names := [name for name in SECTIONS if name in wanted and name not in unwanted]):
        raise InputError("Every section is skipped, so there is nothing to do.")
    return names
