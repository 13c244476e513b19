"""``microarray predict``: apply a saved model to new samples."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from microarray.classification.choices import MODEL_FILE
from microarray.cli.help import Grouped
from microarray.cli.reporting import deliver
from microarray.cli.running import out_option, stage
from microarray.cli.source import Source, check_group, reading_options, risk_options
from microarray.core.errors import InputError
from microarray.report.folder import check_folder


@click.command(cls=Grouped)
@click.argument("model_path", metavar="MODEL", type=click.Path(exists=True, path_type=Path))
@reading_options
@click.option("--group", metavar="COLUMN", help="Known classes, to validate the model.")
@risk_options
@click.option(
    "--allow-absent", is_flag=True, help="Predict even if FILE lacks some of the model's genes."
)
@click.option(
    "--allow-unlike", is_flag=True, help="Predict even samples that are unlike the training ones."
)
@click.option(
    "--standardize",
    is_flag=True,
    help="Standardise each gene over FILE's samples, as is needed between ratios and intensities. "
    "This assumes that they are the same mix of patients as the training samples.",
)
@out_option
def command(
    model_path: Path, source: Source, group: str | None, outcome: Any, out: Path, **allowed: bool
) -> None:
    """Classify or score FILE's samples with MODEL, a file or the folder that `classify` wrote.

    FILE may come from another laboratory or platform, whose genes are matched by symbol. A model
    that was trained from CEL files takes CEL files, and needs no layout.
    """
    with stage("Starting"):
        from microarray.classification.model_file import load_model
        from microarray.classification.risk_model import RiskModel
        from microarray.report.commands import predict, predict_risk

    check_folder(out, "predict", predict.FILES)
    model = load_model(model_path / MODEL_FILE if model_path.is_dir() else model_path)
    if group and isinstance(model, RiskModel):
        raise InputError("This model is a risk score. Validate it with --survival, not --group.")
    if outcome and not isinstance(model, RiskModel):
        raise InputError("This model is a classifier. Validate it with --group, not --survival.")
    if model.recipe is not None and model.recipe.rma is not None:
        source = replace(source, platform=(*source.platform, model.recipe.rma))
    is_unlogged = model.recipe is not None and model.recipe.scale == "linear"
    if is_unlogged and "neqc" in source.read().origin.methods and source.file.is_file():
        source = replace(source, format="table")  # the model learned from signals as they are
    dataset = source.read()
    group = None if group is None else check_group(dataset, group)
    with stage("Predicting"):
        if isinstance(model, RiskModel):
            output = predict_risk.run(model, dataset, outcome and outcome(dataset), allowed)
        else:
            output = predict.run(model, dataset, group, allowed)
    deliver(output, out, source.file.name, source.record())
    click.echo(f"The predictions are in {out / 'predictions.tsv'}, and in report.html.")
