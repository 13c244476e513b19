"""``microarray classify``: evaluate a classifier, then fit and save it."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from microarray.classification.choices import CRITERIA, KERNELS, MODEL_FILE, MOST_REPEATS
from microarray.cli.help import Grouped
from microarray.cli.reporting import check_section_folder, deliver_section
from microarray.cli.running import out_option, run_options
from microarray.cli.source import Source, check_group, risk_options, source_options
from microarray.core.errors import InputError
from microarray.report.content import Run
from microarray.report.sections import SECTIONS


@click.command(cls=Grouped)
@source_options
@click.option("--group", metavar="COLUMN", help="The sample column with the classes.")
@risk_options
@click.option("--subject", metavar="COLUMN", help="A patient's samples stay in one fold.")
@click.option("--batch", metavar="COLUMN", help="Batches, whose effects are learned in each fold.")
@click.option(
    "--method",
    type=click.Choice(["centroids", "svm", "pairs"]),
    default="centroids",
    show_default=True,
)
@click.option(
    "--threshold",
    type=click.FloatRange(0),
    help="The centroids' shrinkage threshold.  [default: tuned]",
)
@click.option("--kernel", type=click.Choice(KERNELS), help="The SVM's kernel.  [default: linear]")
@click.option("--select", type=click.Choice(CRITERIA), help="First choose genes by this statistic.")
@click.option(
    "--genes", type=click.IntRange(1), metavar="N", help="How many to choose.  [default: 50]"
)
@click.option("--equal-priors", is_flag=True, help="Use equal prior probabilities.")
@click.option("--folds", type=click.IntRange(2), help="[default: 10, or 5 with --survival]")
@click.option("--leave-one-out", is_flag=True, help="Hold out one sample, or subject, at a time.")
@click.option("--repeats", type=click.IntRange(1, MOST_REPEATS), default=1, show_default=True)
@click.option(
    "--permutations",
    type=click.IntRange(0),
    help="For the p-value; 0 for none.  [default: up to 99; with --survival, 99]",
)
@out_option
@run_options
def command(
    source: Source,
    group: str | None,
    outcome: Any,
    subject: str | None,
    batch: str | None,
    folds: int | None,
    leave_one_out: bool,
    out: Path,
    run: Run,
    **options: Any,
) -> None:
    """Estimate how well new samples can be classified, and save a model for `predict`.

    Preprocessing, gene selection and tuning are repeated in each
    fold of the cross-validation. With --survival in place of --group, the model is a risk score.
    """
    if leave_one_out and (folds or options["repeats"] > 1):
        raise InputError("--leave-one-out can't be used with --folds or --repeats.")
    for name, method in ("threshold", "centroids"), ("kernel", "svm"):
        if options[name] is not None and options["method"] != method:
            raise InputError(f"--{name} is for --method {method}.")
    heading, related = SECTIONS["classifier"], {"subject": subject, "batch": batch}
    if outcome:
        of_classes = [*options.keys() - {"repeats", "permutations"}, "group", "leave_one_out"]
        if typed := [name for name in sorted(of_classes) if _is_typed(name)]:
            raise InputError(f"--{typed[0].replace('_', '-')} can't be used with --survival.")
        heading = SECTIONS["risk_score"]
        options = {name: options[name] for name in ("repeats", "permutations")} | {"saves": True}
    check_section_folder(heading, out)
    if outcome:
        setting = source.setting(run, related, outcome(source.read()))
    else:
        setting = source.setting(run, {"group": check_group(source.read(), group), **related})
        if setting.labels is None:
            raise InputError(f"The column {setting.options.group!r} holds numbers, not classes.")
    deliver_section(heading, setting, out, source, cv="loo" if leave_one_out else folds, **options)
    click.echo(f"The model is saved as {out / MODEL_FILE}.")


def _is_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT
