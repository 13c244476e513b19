"""The options that name a command's input and say how to prepare it."""

import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
import pandas as pd

from microarray.cli.running import stage
from microarray.core.arrays import Bools
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.scale import SCALES
from microarray.core.scans import RmaFit
from microarray.io.geo.accessions import accession
from microarray.io.read import FORMATS, read, sheet_beside
from microarray.preprocessing.collapse import COLLAPSE_METHODS
from microarray.preprocessing.pipeline import NORMALIZATIONS, Preparation
from microarray.report.content import Run

if TYPE_CHECKING:
    from microarray.report.setting import Setting

Command = Callable[..., None]

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MOST_GROUPS_SHOWN = 8


def file_or_accession(path: Path) -> Path:
    """Refuses a FILE that is neither."""
    if name := accession(path):
        return Path(name)
    click.Path(exists=True).convert(path, None, None)
    return path.resolve() if path.is_dir() else path


_READING_OPTIONS = [
    click.argument(
        "file",
        type=click.Path(path_type=Path),
        callback=lambda *given: file_or_accession(given[-1]),
    ),
    click.option("--samples", type=_FILE, help="Sample sheet, CLS or SDRF file with the labels."),
    click.option(
        "--platform",
        type=click.Path(path_type=Path),
        multiple=True,
        metavar="FILE|GPL",
        help="An annotation with gene symbols, or what raw files need: a CDF; PGF, CLF and MPS; a "
        "GAL; or Illumina's control profile. A GPL accession is downloaded, and "
        "chooses among a series' platforms. Can be repeated.",
    ),
    click.option("--format", type=click.Choice(FORMATS), help="[default: detected]"),
    click.option(
        "--where",
        multiple=True,
        metavar="COLUMN=VALUE",
        help="Keep these samples, or with != drop them. Repeat for more values or columns.",
    ),
    click.option(
        "--merge",
        multiple=True,
        metavar="NEW=OLD,OLD",
        help="Give these labels of the --group column one new label. Can be repeated.",
    ),
    click.option("--refresh", is_flag=True, help="Download again what is in the cache."),
    click.option(
        "--annotation",
        "annotations",
        multiple=True,
        metavar="COLUMN",
        help="A column of FILE that is not a sample. Can be repeated.",
    ),
    click.option(
        "--keep-column",
        "keep_columns",
        multiple=True,
        metavar="COLUMN",
        help="A column of FILE to read as a sample, whatever it looks like. Can be repeated.",
    ),
    click.option("--quantitation", metavar="TYPE", help="Which of each sample's columns to read."),
    click.option("--worksheet", metavar="NAME", help="Which sheet of a workbook to read."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="What else marks a missing value in FILE, such as Filtered. Can be repeated.",
    ),
    click.option("--transposed", is_flag=True, help="FILE has samples in rows, genes in columns."),
    click.option(
        "--dye-swaps",
        metavar="[turn|keep|'over NAME']",
        help="Whether to invert dye-swapped ratios, if in doubt.",
    ),
]
_PREPARATION_OPTIONS = [
    click.option(
        "--scale",
        type=click.Choice(list(SCALES)),
        help="The scale of the values.  [default: detected]",
    ),
    click.option("--floor", type=float, help="Raise lower values to this before taking logs."),
    click.option("--ceiling", type=float, help="Lower higher values to this before taking logs."),
    click.option(
        "--normalize",
        type=click.Choice(NORMALIZATIONS),
        help="Between-array normalisation.  [default: level, if needed]",
    ),
    click.option(
        "--collapse",
        type=click.Choice(list(COLLAPSE_METHODS)),
        help="Make one row of each gene symbol's probes.",
    ),
    click.option(
        "--max-missing",
        type=click.FloatRange(0, 1),
        metavar="SHARE",
        help="Keep genes with at most this share of values missing.",
    ),
    click.option(
        "--min-range",
        type=float,
        help="Keep genes whose max − min, in FILE's units, is above this.",
    ),
    click.option(
        "--min-fold",
        type=float,
        help="Keep genes whose max / min over all samples is above this. It is a filter on spread: "
        "for a change between groups, use analyze's --fold-change.",
    ),
    click.option("--min-sd", type=float, help="Keep genes whose SD, in log2, is above this."),
    click.option(
        "--most-variable",
        "most_variable",
        type=click.IntRange(1),
        metavar="N",
        help="Keep the N genes with the greatest SD.",
    ),
    click.option(
        "--impute", is_flag=True, help="Fill missing values from each gene's nearest genes."
    ),
    click.option(
        "--impute-neighbours",
        type=click.IntRange(1),
        default=10,
        metavar="K",
        help="How many genes --impute uses.  [default: 10]",
    ),
]
# A command may have a --top or --neighbours of its own.
RENAMED = {"top": "most_variable", "neighbours": "impute_neighbours"}


@dataclass(frozen=True)
class Source:
    """A command's input. The file is read once, when first needed."""

    file: Path
    samples: Path | None = None
    platform: tuple[Path | RmaFit, ...] = ()
    format: str | None = None
    where: tuple[str, ...] = ()
    merge: tuple[str, ...] = ()
    group: str | None = None  # the column whose labels are merged
    refresh: bool = False
    annotations: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    quantitation: str | None = None
    worksheet: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    transposed: bool = False
    dye_swaps: str | None = None
    preparation: Preparation = field(default_factory=Preparation)

    def read(self) -> Dataset:
        """The values as they are in the file, for the samples that --where picks."""
        return self._dataset

    def setting(
        self, run: Run, columns: dict[str, str | None], checked: Any = (), **others: Any
    ) -> "Setting":
        """The prepared study. The design has `columns` of the sheet, and `checked` options."""
        from microarray.report.setting import DesignOptions, Setting

        named = {option: name for option, name in columns.items() if name is not None}
        design: dict[str, Any] = dict(checked)
        design |= {o: check_group(self.read(), n, f"--{o}") for o, n in named.items()}
        return Setting.of(self.read(), DesignOptions(**design), self.preparation, run, **others)

    def record(self) -> dict[str, Any]:
        """The inputs' names and checksums, and the options that were given."""
        beside = sheet_beside(self.file)
        given = [item for item in self.platform if isinstance(item, Path)]
        gpl = next(filter(None, (accession(path, "GPL") for path in given)), None)
        platforms = [path for path in given if not accession(path, "GPL")]
        downloads = self.read().origin.downloads
        paths = {
            "expression": None if accession(self.file) else self.file,
            "samples": self.samples or (beside if beside.is_file() else None),
            **{f"platform_{i + 1}" if i else "platform": path for i, path in enumerate(platforms)},
        }
        with stage("Taking checksums"):
            files = {role: _fingerprint(path) for role, path in paths.items() if path}
        if accession(self.file):
            files["expression"] = {"name": downloads[0].name, "sha256": downloads[0].sha256}
        options = {**self._layout(), "platform": gpl, "where": self.where, "merge": self.merge}
        return {
            "files": files,
            "downloads": [download._asdict() for download in downloads],
            "options": {name: value for name, value in options.items() if value},
            "preparation": asdict(self.preparation),
        }

    def _layout(self) -> dict[str, Any]:
        others = ("file", "samples", "platform", "where", "merge", "group", "preparation")
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in others}

    @cached_property
    def _dataset(self) -> Dataset:
        given: dict[str, Any] = {"samples": self.samples, "platform": self.platform}
        dataset = read(self.file, **given, **self._layout(), progress=sys.stderr.isatty())
        if self.merge:
            if self.group is None:
                raise InputError("--merge needs --group, the column whose labels to merge.")
            dataset = merged(dataset, check_group(dataset, self.group), self.merge)
        return dataset.take_samples(_picked(dataset, self.where)) if self.where else dataset


def reading_options(command: Command) -> Command:
    """Add FILE and the options for reading it, and pass them to the command as `source`."""
    return _passing_source(command, _READING_OPTIONS, [])


def source_options(command: Command) -> Command:
    """As `reading_options`, with the options of preparation too."""
    names = [f.name for f in fields(Preparation)]
    return _passing_source(command, _READING_OPTIONS + _PREPARATION_OPTIONS, names)


def batch_option(command: Command) -> Command:
    """Add --batch, for a command that has no model to put it in."""
    help = "The batch of each sample. Each gene's differences between batches are removed first."
    return click.option("--batch", metavar="COLUMN", help=help)(command)


def survival_options(command: Command) -> Command:
    """Add --survival and --event."""
    help = "The value of EVENT that marks the event."
    command = click.option("--event", "event_value", metavar="VALUE", help=help)(command)
    help = (
        "The sample columns with each time, and with 1 for an event or 0 if it is censored. TIME "
        "may be two columns, as in days_to_death,days_to_last_follow_up."
    )
    return click.option("--survival", nargs=2, metavar="TIME EVENT", help=help)(command)


def survival_columns(dataset: Dataset, given: tuple[str, str] | None) -> tuple[Any, ...]:
    """The columns of --survival. A comma parts two columns of times, unless it is in a title."""
    if not given:
        return ()
    time, event = given
    is_pair = time.count(",") == 1 and _column_called(dataset, time) is None
    names = [*map(str.strip, time.split(",")), event] if is_pair else given
    *times, event = (check_group(dataset, name, "--survival") for name in names)
    return tuple(times) if is_pair else times[0], event


def risk_options(command: Command) -> Command:
    """Add --survival, --event and --covariate, which come as `outcome`: a function of the data."""

    @wraps(command)
    def with_outcome(survival: Any, event_value: Any, covariates: Any, **others: Any) -> None:
        if not survival and (covariates or event_value is not None):
            raise InputError(f"--{'covariate' if covariates else 'event'} needs --survival.")

        def outcome(dataset: Dataset) -> dict[str, Any]:
            names = [check_group(dataset, name, "--covariate") for name in covariates]
            columns = survival_columns(dataset, survival)
            return {"survival": columns, "event_value": event_value, "covariates": names or None}

        command(outcome=outcome if survival else None, **others)

    help = "Test whether the risk score adds to this column, such as a stage. Can be repeated."
    option = click.option("--covariate", "covariates", multiple=True, metavar="COLUMN", help=help)
    return survival_options(option(with_outcome))


def show_option(command: Command) -> Command:
    """Add --show."""
    return click.option(
        "--show",
        multiple=True,
        metavar="COLUMN",
        help="A further sample column that figures may show. Can be repeated.",
    )(command)


def check_group(dataset: Dataset, column: str | None, option: str = "--group") -> str:
    """The name of the sample column `column`; if there is none, list those that could serve."""
    if column is not None and (found := _column_called(dataset, column)) is not None:
        return found
    names = dataset.samples.columns.tolist()
    problem = (
        f"{option} is needed." if column is None else f"No sample column is called {column!r}."
    )
    if not names:
        raise InputError(f"{problem} The file has no labels: give a sample sheet with --samples.")
    lines = describe_groups(dataset)
    serving = group_columns(dataset)
    others = [name for name in names if name not in serving]
    raise InputError(
        "\n".join(
            [
                f"{problem} "
                + (f"These could serve as {option}:" if lines else "None has groups."),
                *lines,
                *([f"Other columns: {listed(others, 12)}."] if others else []),
            ]
        )
    )


def group_columns(dataset: Dataset) -> dict[str, pd.Series]:
    """The sample columns with two or more groups of two or more samples, and the groups' sizes."""
    sizes = {str(name): column.value_counts() for name, column in dataset.samples.items()}
    return {
        name: counts[counts > 0]
        for name, counts in sizes.items()
        if (counts >= 2).sum() >= 2 and counts[counts >= 2].sum() > counts.sum() / 2
    }


def describe_groups(dataset: Dataset) -> list[str]:
    """An indented line for each of `group_columns`."""
    lines = []
    for name, counts in group_columns(dataset).items():
        parts = [f"{label} ({size})" for label, size in counts.iloc[:_MOST_GROUPS_SHOWN].items()]
        if len(counts) > _MOST_GROUPS_SHOWN:
            parts.append(f"{len(counts) - _MOST_GROUPS_SHOWN} more")
        unlabelled = len(dataset.samples) - counts.sum()
        rest = f"; {unlabelled} unlabelled" if unlabelled else ""
        lines.append(f"  {name}: {', '.join(parts)}{rest}")
    return lines


def _passing_source(command: Command, options: list[Any], steps: list[str]) -> Command:
    @wraps(command)
    def with_source(**given: Any) -> None:
        preparation = Preparation(**{name: given.pop(RENAMED.get(name, name)) for name in steps})
        names = [f.name for f in fields(Source) if f.name not in ("group", "preparation")]
        reading = {name: given.pop(name) for name in names}
        group = given.get("group") or next(iter(given.get("groups", ())), None)
        command(source=Source(**reading, group=group, preparation=preparation), **given)

    for option in reversed(options):
        with_source = option(with_source)
    return with_source


def _picked(dataset: Dataset, conditions: tuple[str, ...]) -> Bools:
    """Values of one column are alternatives, and every column has to agree."""
    keep = np.ones(len(dataset.samples), dtype=bool)
    wanted: dict[str, Bools] = {}
    for condition in conditions:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {condition!r}.")
        column = _column(dataset, name.removesuffix("!").strip())
        matches = _matches(column, value.strip())
        if name.endswith("!"):
            keep &= ~matches
        else:
            wanted[str(column.name)] = wanted.get(str(column.name), False) | matches
    keep = np.logical_and.reduce([keep, *wanted.values()])
    if not keep.any():
        raise InputError(f"No sample meets all of {listed(conditions)}.")
    return keep


def merged(
    dataset: Dataset, group: str, merges: tuple[str, ...], all_present: bool = True
) -> Dataset:
    """`dataset` with the labels of --merge. Of several studies, each may have only some."""
    column = dataset.samples[group]
    relabelled = column.astype(object).map(str, na_action="ignore")
    labels = {label.casefold() for label in relabelled.dropna()}
    done = np.zeros(len(column), dtype=bool)
    for merge in merges:
        new, _, old = (part.strip() for part in merge.partition("="))
        if not new or not old:
            raise InputError(f"--merge takes NEW=OLD or NEW=OLD,OLD, not {merge!r}.")
        parts = old.split(",")
        while parts:
            # A label may hold commas itself, so the longest run of parts that is one counts.
            runs = [",".join(parts[:n]).strip() for n in range(len(parts), 0, -1)]
            label = next((run for run in runs if run.casefold() in labels), runs[-1])
            parts = parts[label.count(",") + 1 :]
            if all_present or label.casefold() in labels:
                if ((matches := _matches(column, label)) & done).any():
                    raise InputError(f"--merge names the label {label!r} twice.")
                relabelled[matches], done = new, done | matches
    return replace(dataset, samples=dataset.samples.assign(**{group: relabelled.infer_objects()}))


def _column(dataset: Dataset, name: str) -> pd.Series:
    if name == "sample" and name not in dataset.samples:
        return dataset.samples.index.to_series(name=name)
    if (column := _column_called(dataset, name)) is None:
        known = listed([*dataset.samples.columns, "sample"], 30)
        raise InputError(f"No sample column is called {name!r}. The columns are {known}.")
    return dataset.samples[column]


def _column_called(dataset: Dataset, name: str) -> str | None:
    """Letter case counts only where it has to."""
    names = [str(title) for title in dataset.samples.columns]
    alike = [title for title in names if title.casefold() == name.strip().casefold()]
    return name if name in names else alike[0] if len(alike) == 1 else None


def _matches(column: pd.Series, value: str) -> Bools:
    if value in ("", "NA") and column.isna().any():
        return column.isna().to_numpy()
    labels = column.dropna().unique().tolist()
    if column.dtype.kind in "iuf":
        number = pd.to_numeric(value, errors="coerce")
        found = [label for label in labels if label == number]
    else:
        found = [label for label in labels if str(label) == value] or [
            label for label in labels if str(label).casefold() == value.casefold()
        ]
    if len(found) != 1:
        raise InputError(
            f"No sample has {value!r} in column {column.name!r}, which has "
            f"{counted(len(labels), 'value')}: {listed(labels, 20)}."
        )
    return column.isin(found).to_numpy(dtype=bool)


def _fingerprint(path: Path) -> dict[str, str | None]:
    if path.is_dir():
        files = [_fingerprint(file) for file in sorted(path.iterdir()) if file.is_file()]
        listing = "".join(f"{file['sha256']}  {file['name']}\n" for file in files)  # as sha256sum
        return {"name": path.name, "sha256": hashlib.sha256(os.fsencode(listing)).hexdigest()}
    if not path.is_file():  # a pipe can be read only once
        return {"name": path.name, "sha256": None}
    with path.open("rb") as stream:
        return {"name": path.name, "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}
