"""``microarray analyze``."""

from pathlib import Path
from typing import Any

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import finish, section_options
from microarray.cli.running import out_option, run_options
from microarray.cli.source import (
    Source,
    check_group,
    describe_groups,
    show_option,
    source_options,
    survival_columns,
    survival_options,
)
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.report.content import Run


class _Analyze(Grouped):
    """Lets --contrast take one word or two, as click's options can't."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {
            "--",
            *(flag for option in self.get_params(ctx) for flag in option.opts if flag[0] == "-"),
        }
        words = [
            w
            for arg in args
            for w in (arg.split("=", 1) if arg.startswith("--contrast=") else [arg])
        ]
        for at in reversed([i + 2 for i, word in enumerate(words) if word == "--contrast"]):
            if at == len(words) or (at < len(words) and _ends_contrast(words[at], flags)):
                words.insert(at, "")
        return super().parse_args(ctx, words)


def _ends_contrast(word: str, flags: set[str]) -> bool:
    return word.partition("=")[0] in flags or ("." in word and Path(word).is_file())


@click.command("analyze", cls=_Analyze)
@click.option(
    "--group",
    metavar="COLUMN",
    help="The sample column with the groups to compare, or a numeric variable such as dose.",
)
@out_option
@click.option(
    "--reference",
    "references",
    multiple=True,
    metavar="LABEL",
    help="The group to subtract; one for each column of a formula.  [default: the first]",
)
@click.option(
    "--contrast",
    "contrasts",
    nargs=2,
    multiple=True,
    metavar="A [B]",
    help='Test A minus B. Alone, A is a sum such as "(a + b) / 2 - c", a term of the formula, or '
    '"pairwise". Can be repeated.  [default: all pairs of three to six groups]',
)
@click.option("--formula", metavar="TEXT", help='A model, such as "~ genotype * treatment + age".')
@click.option("--subject", metavar="COLUMN", help="The patient or animal, for repeated measures.")
@click.option(
    "--batch",
    metavar="COLUMN",
    help="The batch of each sample: tests adjust for it, and it is removed for figures.",
)
@click.option(
    "--covariate",
    "covariates",
    multiple=True,
    metavar="COLUMN",
    help="A sample column to adjust for, such as sex or age. Can be repeated.",
)
@click.option(
    "--pair", metavar="COLUMN", help="The column that identifies pairs, for a paired test."
)
@survival_options
@click.option(
    "--method",
    type=click.Choice(["limma", "sam", "tnom"], case_sensitive=False),
    default="limma",
    show_default=True,
    help="The test that selects the genes. The table shows the other tests too.",
)
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True),
    help="The false discovery rate of the gene list.  [default: 0.05]",
)
@click.option(
    "--fwer",
    type=click.FloatRange(0, 1, min_open=True),
    help="Control the family-wise error rate instead, such as 0.05.",
)
@click.option(
    "--fold-change",
    type=click.FloatRange(1),
    metavar="RATIO",
    help="Test for a fold change greater than this, such as 1.5.",
)
@click.option(
    "--permutations",
    type=click.IntRange(1),
    default=10_000,
    show_default=True,
    help="For the test of overabundance.",
)
@click.option(
    "--gene-sets",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="NAME|FILE",
    help="The pathways to test: go, reactome, wikipathways, or a GMT or GMX file.  [default: go]",
)
@click.option(
    "--set-sizes",
    type=click.IntRange(1),
    nargs=2,
    metavar="MIN MAX",
    help="The smallest and largest sets to test.  [default: 10 500]",
)
@click.option(
    "--ignore-case",
    is_flag=True,
    help="Match symbols to the sets in any letter case, for any species.",
)
@show_option
@section_options
@source_options
@run_options
def command(
    source: Source,
    group: str | None,
    references: tuple[str, ...],
    contrasts: tuple[tuple[str, str], ...],
    out: Path,
    run: Run,
    **options: Any,
) -> None:
    """Analyse FILE, and write a report.

    Is there any signal? Which genes differ? Are there other classes? Can a new sample be
    classified? Without --group, only unsupervised analyses are run.
    """
    from microarray.enrichment.gene_sets import as_collection
    from microarray.report.study import analyze, check_out

    if options["fdr"] is not None and options["fwer"] is not None:
        raise InputError("Choose one error rate: give --fdr or --fwer, not both.")
    check_out(out, options["only"], options["skip"])
    dataset = source.read()
    if source.refresh and options["gene_sets"]:
        as_collection(options["gene_sets"], dataset, refresh=True)
    for name in "pair", "subject", "batch":
        options[name] = options[name] and check_group(dataset, options[name], f"--{name}")
    options["survival"] = survival_columns(dataset, options["survival"])
    for name, flag in ("covariates", "--covariate"), ("show", "--show"):
        options[name] = [check_group(dataset, column, flag) for column in options[name] or ()]
    given = [(first, second) if second else first for first, second in contrasts]
    analysis = analyze(
        dataset,
        None
        if group is None and (options["formula"] or options["survival"])
        else _group(source, dataset, group),
        reference=list(references) if references[1:] else next(iter(references), None),
        contrast=given if given[1:] else next(iter(given), None),
        preparation=source.preparation,
        **run,
        **options,
    )
    finish(analysis, out, source.file.name, source.record())


def _group(source: Source, dataset: Dataset, given: str | None) -> str | None:
    if given is not None:
        return check_group(dataset, given)
    choices = describe_groups(dataset)
    # A file of labels alone, such as a CLS, leaves nothing to choose.
    if source.samples is not None and len(choices) == dataset.samples.shape[1] == 1:
        return str(dataset.samples.columns[0])
    if choices:
        note = "Note: no groups are compared. Columns that could be used as --group:"
        click.echo("\n".join([note, *choices]), err=True)
    return None
