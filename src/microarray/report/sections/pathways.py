"""Which pathways change, and which ones the clusters' and the partitions' genes fall into."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, counted
from microarray.differential.limma import moderate
from microarray.enrichment.gene_set_test import GeneSetTest, sets_in_fit
from microarray.enrichment.gene_sets import membership, names_in_sets
from microarray.enrichment.over_representation import overlaps
from microarray.enrichment.redundant_sets import leaders
from microarray.plot.enrichment import sets_size
from microarray.report.content import NO_GROUPS, Picture, Section, later, not_applicable
from microarray.report.setting import Setting
from microarray.stats.linear_model import LinearModel
from microarray.stats.permutations import Draws

TABLES = ["pathways", "pathways_by_contrast"]
_MOST_DOTS, _MOST_BARCODES, _MOST_ROWS, _MOST_DRIVERS = 10, 5, 300, 10
_MOST_PER_LIST = 3
_LISTS = ("clusters", "gene_clusters", "cluster"), ("discovery", "partition_genes", "partition")
_NO_SYMBOLS = "Not asked, since the genes have no symbols. A platform's annotation adds them."


def build(setting: Setting) -> Section:
    if setting.model is None:
        return NO_GROUPS
    choice, fdr = setting.gene_sets, setting.fdr
    try:
        result = _test(setting, setting.model)
    except InputError as error:
        is_asked = choice.source is not None or "symbol" in setting.dataset.genes
        names_are_symbols = "--ignore-case" in str(error)
        return not_applicable(str(error) if is_asked or names_are_symbols else _NO_SYMBOLS)
    table = _table(result, fdr)
    best, shown = _distinct(table), _folded(table)
    n_found = int(table["significant"].sum())
    positions = result.scores["position"].to_numpy()
    section = Section(
        answer=_answer(result, best, n_found, choice.title, fdr),
        paragraphs=[
            f"The sets are those of {choice.title}. {result.membership.describe()}",
            f"Effects are {result.direction}. A set is a finding if its genes move together more "
            "than they do when the samples are rotated, which is like shuffling them and keeps the "
            "genes' correlation. A strong difference moves many sets, so the findings are ranked "
            "by standout: how far a set's genes lie from all the others, in standard errors.",
        ],
        pictures=_pictures(result, len(best), fdr),
        tables={"pathways": table},
        shown=[
            (
                shown,
                f"The first {len(shown):,} sets; pathways.tsv has all. A set that shares half "
                "of its genes with a better one is folded under it, and a search finds it there.",
            )
        ],
        gene_sets={name: positions[result.membership.of(name)] for name in shown.index},
        summary={
            "gene_sets": choice.name,
            "direction": result.direction,
            "n_genes": len(result.scores),
            "n_matched": result.n_matched,
            "n_tested": len(table),
            "n_left_out": len(result.left_out),
            "n_significant": n_found,
            "n_distinct": len(best),
            "top": best.head(10).reset_index().drop(columns="similar_to").to_dict("records"),
        },
        methods=(
            f"The {len(table):,} gene sets of {choice.title} with {choice.sizes[0]} to "
            f"{choice.sizes[1]:,} measured genes were tested by rotation (Wu et al. 2010) in the "
            "genes' linear model, with one probe for each gene, on the plain and the standardised "
            "sum of their genes, combined by Simes' rule. The false discovery rate was controlled "
            f"at {fdr:g} (Benjamini and Hochberg 1995), and sets were ranked against the other "
            "genes, allowing for correlation (Wu and Smyth 2012)."
        ),
        result=result,
    )
    return _with_contrasts(section, setting)


def describe_lists(setting: Setting, sections: dict[str, Section]) -> None:
    """Add to the clusters and to the significant partitions the sets that their genes fall into."""
    for name, table, column in _LISTS:
        if name not in sections or not sections[name].applies:
            continue
        section, genes = sections[name], sections[name].tables[table]
        # Only the genes that were clustered could have been in a cluster.
        universe = genes if name == "clusters" else setting.dataset.genes
        if name == "discovery":
            genes = genes[
                genes.get(column, pd.Series(np.inf, genes.index)) < section.result.n_significant
            ]
        with contextlib.suppress(InputError):  # the section on pathways has said why
            if not genes.empty and not (found := _overlaps(setting, genes, column, universe)).empty:
                caption = (
                    f"The sets of {setting.gene_sets.title} that each {column}'s genes fall into "
                    "most. This describes the genes, and is no test and no finding."
                )
                tables = section.tables | {f"{column}_pathways": found}
                sections[name] = replace(
                    section, tables=tables, shown=[*section.shown, (found, caption)]
                )


def _test(setting: Setting, model: LinearModel) -> GeneSetTest:
    choice, fitted = setting.gene_sets, moderate(model, Draws(0, **setting.run))
    return sets_in_fit(fitted, choice.collection, *choice.sizes, choice.ignore_case)


def _with_contrasts(section: Section, setting: Setting) -> Section:
    """The overall test has no direction, so add the sets of each contrast."""
    overall, tables, rows = section.tables["pathways"], {}, {}
    for name, model in setting.contrast_models.items():
        table = tables[name] = _table(_test(setting, model), setting.fdr)
        if setting.options.contrast is None:  # pairs that nobody asked for follow the overall test
            table["significant"] &= overall["significant"]
        rows[name] = {"sets": table["significant"].sum(), "standing_out": _first(_distinct(table))}
    if not tables:
        return section
    overview = pd.DataFrame.from_dict(rows, orient="index").rename_axis("contrast")
    caption = "The sets that change in each contrast; pathways_by_contrast.tsv has them all."
    return replace(
        section,
        tables=section.tables | {"pathways_by_contrast": pd.concat(tables, names=["contrast"])},
        shown=[(overview, caption), *section.shown],
        summary=section.summary | {"n_by_contrast": overview["sets"].to_dict()},
    )


def _table(result: GeneSetTest, fdr: float) -> pd.DataFrame:
    """Every set, best first."""
    found = result.sets(fdr)
    rest = result.table.drop(found.index).sort_values("p_value", kind="stable")
    return result.table.loc[found.index.append(rest.index)].assign(
        significant=lambda rows: rows.index.isin(found.index),
        similar_to=found["similar_to"],
        driving_genes=result.drivers(_MOST_DRIVERS),
    )


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["significant"] & table["similar_to"].isna()]


def _folded(table: pd.DataFrame) -> pd.DataFrame:
    """For the page: the first sets that are no near copies, each with those that are."""
    copies = table.groupby("similar_to").groups
    shown = table[table["similar_to"].isna()].head(_MOST_ROWS)
    columns = ["n_genes", "direction", "log2_fold_change", "log2_range", "q_value", "standout"]
    shown = shown.filter([*columns, "significant", "driving_genes"])
    return shown.assign(near_copies=shown.index.to_series().map(lambda n: [*copies.get(n, ())]))


def _answer(result: GeneSetTest, best: pd.DataFrame, n_found: int, title: str, fdr: float) -> str:
    tested = f"{counted(len(result.table), 'set')} of {title}"
    if not n_found:
        return f"None of the {tested} changes at a false discovery rate of {100 * fdr:g}%."
    distinct = f" ({len(best):,} without near copies)" if len(best) < n_found else ""
    ways = "" if "differs" in set(best["direction"]) else f", as {result.direction}"
    return (
        f"{n_found:,} of the {tested} {'changes' if n_found == 1 else 'change'} at a false "
        f"discovery rate of {100 * fdr:g}%{distinct}. Standing out most{ways}: {_first(best)}."
    )


def _first(best: pd.DataFrame) -> str:
    ways = best["direction"].head(3).items()
    return "; ".join(str(name) if way == "differs" else f"{name} ({way})" for name, way in ways)


def _pictures(result: GeneSetTest, n_best: int, fdr: float) -> list[Picture]:
    if not n_best:
        return []
    return [
        Picture(
            "pathways",
            "The sets that stand out most, from the top, without their near copies. A larger dot "
            "is a set of more genes.",
            sets_size(min(n_best, _MOST_DOTS)),
            later("gene_sets", result, fdr=fdr, top=_MOST_DOTS),
        ),
        Picture(
            "pathway_barcodes",
            "Each line is one of a set's genes, at its rank among all genes. Lines that crowd at "
            "one end are a set that changes, and the coloured ones drive it.",
            sets_size(min(n_best, _MOST_BARCODES)),
            later("barcode", result, fdr=fdr),
        ),
    ]


def _overlaps(
    setting: Setting, genes: pd.DataFrame, column: str, universe: pd.DataFrame
) -> pd.DataFrame:
    choice = setting.gene_sets
    names = names_in_sets(
        universe.index, universe.get("symbol"), choice.collection, choice.ignore_case
    )
    members = membership(choice.collection, pd.Index(names.dropna().unique()), *choice.sizes)
    parts = {}
    for number, probes in genes.groupby(column).groups.items():
        found = overlaps(members, names[universe.index.isin(probes)]).query("q_value <= 0.05")
        is_leader = leaders(members, pd.Series("", found.index), _MOST_PER_LIST).isna()
        parts[number] = found[is_leader].head(_MOST_PER_LIST).drop(columns=["p_value", "q_value"])
    return pd.concat(parts, names=[column]).reset_index("set")
