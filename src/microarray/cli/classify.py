"""``microarray classify``: evaluate a classifier, then fit and save it."""

from pathlib import Path
from typing import Any

import click

from microarray.classification.choices import CRITERIA, KERNELS, MODEL_FILE, MOST_REPEATS
from microarray.cli.help import Grouped
from microarray.cli.reporting import check_section_folder, deliver_section
from microarray.cli.running import out_option, run_options
from microarray.cli.source import Source, check_group, source_options
from microarray.core.errors import InputError
from microarray.report.content import Run
from microarray.report.sections import SECTIONS


@click.command(cls=Grouped)
@source_options
@click.option("--group", metavar="COLUMN", help="The sample column with the classes.")
@click.option("--subject", metavar="COLUMN", help="A patient's samples stay in one fold.")
@click.option("--batch", metavar="COLUMN", help="Batches, whose effects are learned in each fold.")
@click.option(
    "--method",
    type=click.Choice(["centroids", "svm", "pairs"]),
    default="centroids",
    show_default=True,
)
@click.option("--threshold", type=click.FloatRange(0), help="Of the centroids.  [default: tuned]")
@click.option("--kernel", type=click.Choice(KERNELS), help="Of the SVM.  [default: linear]")
@click.option("--select", type=click.Choice(CRITERIA), help="First choose genes by this statistic.")
@click.option(
    "--genes", type=click.IntRange(1), metavar="N", help="How many to choose.  [default: 50]"
)
@click.option("--equal-priors", is_flag=True, help="Take the classes as equally common.")
@click.option("--folds", type=click.IntRange(2), help="[default: 10, fewer in a small study]")
@click.option("--leave-one-out", is_flag=True, help="Hold out one sample, or subject, at a time.")
@click.option("--repeats", type=click.IntRange(1, MOST_REPEATS), default=1, show_default=True)
@click.option(
    "--permutations",
    type=click.IntRange(0),
    default=99,
    show_default=True,
    help="For the p-value; 0 for none.",
)
@out_option
@run_options
def command(
    source: Source,
    group: str | None,
    subject: str | None,
    batch: str | None,
    folds: int | None,
    leave_one_out: bool,
    out: Path,
    run: Run,
    **options: Any,
) -> None:
    """Estimate how well new samples can be classified, and save a model for `predict`.

    All that is learned from samples, from the floor to the threshold, is learned again in each
    fold of the cross-validation.
    """
    if leave_one_out and (folds or options["repeats"] > 1):
        raise InputError("--leave-one-out can't be used with --folds or --repeats.")
    for name, method in ("threshold", "centroids"), ("kernel", "svm"):
        if options[name] is not None and options["method"] != method:
            raise InputError(f"--{name} is for --method {method}.")
    check_section_folder(SECTIONS["classifier"], out)
    group = check_group(source.read(), group)
    setting = source.setting(run, {"group": group, "subject": subject, "batch": batch})
    if setting.labels is None:
        raise InputError(f"The column {group!r} holds numbers, not classes.")
    cv = "loo" if leave_one_out else folds
    deliver_section(SECTIONS["classifier"], setting, out, source, cv=cv, **options)
    click.echo(f"The model is saved as {out / MODEL_FILE}.")
