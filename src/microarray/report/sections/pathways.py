"""Which pathways change, and which ones the clusters' and the partitions' genes fall into."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, counted
from microarray.core.gene_names import are_mammalian
from microarray.differential.limma import moderate
from microarray.enrichment.gene_set_test import COMPETITIVE_LEVEL, GeneSetTest, sets_in_fit
from microarray.enrichment.gene_sets import membership, names_in_sets
from microarray.enrichment.over_representation import overlaps
from microarray.enrichment.redundant_sets import leaders
from microarray.enrichment.set_scores import scores_of
from microarray.plot.sizes import sets_size
from microarray.report.content import NO_GROUPS, Picture, Section, later, not_applicable
from microarray.report.setting import Setting
from microarray.stats.linear_model import LinearModel
from microarray.stats.moments import in_blocks
from microarray.stats.permutations import Draws

TABLES = ["pathways", "pathways_by_contrast"]
_MOST_DOTS, _MOST_BARCODES, _MOST_ROWS, _MOST_DRIVERS = 10, 5, 300, 10
_MOST_PER_LIST = 3
_LISTS = ("clusters", "gene_clusters", "cluster"), ("discovery", "partition_genes", "partition")
_NO_SYMBOLS = "Not run, because the genes have no symbols. Add them with --platform."


def build(setting: Setting) -> Section:
    if setting.model is None:
        return NO_GROUPS
    choice, fdr = setting.gene_sets, setting.fdr
    try:
        result = _test(setting, setting.model)
    except InputError as error:
        has_symbols = "symbol" in (genes := setting.dataset.genes) or are_mammalian(
            map(str, genes.index)
        )
        return not_applicable(str(error) if choice.given or has_symbols else _NO_SYMBOLS)
    title, download = choice.collection.title, choice.collection.download
    table = _table(result, fdr)
    best, shown = _distinct(table), _folded(table)
    n_found = int(table["significant"].sum())
    positions = result.scores["position"].to_numpy()
    caption = (
        f"The top {len(shown):,} sets; pathways.tsv has all. Redundant sets, which share half of "
        "their genes with a stronger set, are listed under it."
    )
    section = Section(
        answer=_answer(result, table, title, fdr),
        paragraphs=[
            f"The sets are those of {title}. {result.membership.describe()}",
            f"Effects are {result.direction}. A set is listed if it passes two tests. The rotation "
            "test (q-value) asks whether its genes change. The competitive test "
            f"(p ≤ {COMPETITIVE_LEVEL}) asks whether they change more than the other genes, since "
            "a strong difference moves almost any set. Sets are ranked by the competitive test.",
        ],
        pictures=_pictures(setting, result, best.index[:_MOST_DOTS]),
        tables={"pathways": table},
        shown=[(shown, caption)] if n_found else [],
        folded=[] if n_found else [(shown, caption)],
        gene_sets={name: positions[result.membership.of(name)] for name in shown.index},
        summary={
            "gene_sets": choice.name,
            "download": download and download._asdict(),
            "matched_by_name": result.membership.is_by_name,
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
            f"{f'{download}. ' if download else ''}"
            f"The {len(table):,} gene sets of {title} with {choice.sizes[0]} to "
            f"{choice.sizes[1]:,} measured genes were tested by rotation (Wu et al. 2010) in the "
            "genes' linear model, with one probe for each gene, on the plain and the standardised "
            "sum of their genes, combined by Simes' rule. The false discovery rate was controlled "
            f"at {fdr:g} (Benjamini and Hochberg 1995). Listed sets also had an unadjusted p ≤ "
            f"{COMPETITIVE_LEVEL} in a competitive test against the other genes, at an inter-gene "
            f"correlation of 0.01 (Wu and Smyth 2012).{result.membership.species_note} "
            "Samples were scored by single-sample GSEA (Barbie et al. 2009)."
        ),
        result=result,
    )
    section = _with_contrasts(section, setting)
    return replace(section, answer=section.answer + result.membership.species_note)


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
                    f"The sets of {setting.gene_sets.collection.title} that are most "
                    f"over-represented in each {column}. This is descriptive, not a test."
                )
                tables = section.tables | {f"{column}_pathways": found}
                sections[name] = replace(
                    section, tables=tables, folded=[*section.folded, (found, caption)]
                )


def _test(setting: Setting, model: LinearModel) -> GeneSetTest:
    choice, fitted = setting.gene_sets, moderate(model, Draws(0, **setting.run))
    return sets_in_fit(fitted, choice.collection, *choice.sizes, choice.ignore_case)


def _with_contrasts(section: Section, setting: Setting) -> Section:
    """The overall test has no direction, so add the sets of each contrast."""
    overall, tables, rows = section.tables["pathways"], {}, {}
    # Pairs that nobody asked for count only where the overall test finds a change.
    among = (
        overall.index[overall["q_value"] <= setting.fdr]
        if setting.options.contrast is None
        else None
    )
    for name, model in setting.contrast_models.items():
        table = tables[name] = _table(_test(setting, model), setting.fdr, among)
        rows[name] = {"sets": table["significant"].sum(), "top_sets": _first(table, 2)}
    if not tables:
        return section
    overview = pd.DataFrame.from_dict(rows, orient="index").rename_axis("contrast")
    # With more contrasts, the table says it better.
    answers = [f"{n}: {_first(t, 1) or 'no set'}." for n, t in tables.items() if len(tables) <= 3]
    caption = "The sets that change in each contrast; pathways_by_contrast.tsv has them all."
    return replace(
        section,
        answer=" ".join([section.answer, *answers]),
        tables=section.tables | {"pathways_by_contrast": pd.concat(tables, names=["contrast"])},
        shown=[(overview, caption), *section.shown],
        summary=section.summary | {"n_by_contrast": overview["sets"].to_dict()},
    )


def _table(result: GeneSetTest, fdr: float, among: pd.Index | None = None) -> pd.DataFrame:
    """Every set, best first. Only those `among` some, if any are given, can be findings."""
    table = result.table if among is None else result.table[result.table.index.isin(among)]
    found = replace(result, table=table).sets(fdr)
    rest = result.table.drop(found.index).sort_values("p_value", kind="stable")
    return result.table.loc[found.index.append(rest.index)].assign(
        significant=lambda rows: rows.index.isin(found.index),
        similar_to=found["similar_to"],
        driving_genes=result.drivers(_MOST_DRIVERS),
    )


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["significant"] & table["similar_to"].isna()]


def _folded(table: pd.DataFrame) -> pd.DataFrame:
    """For the page: the first sets that are not redundant, each with those that it makes so."""
    copies = table.groupby("similar_to").groups
    shown = table[table["similar_to"].isna()].head(_MOST_ROWS)
    columns = ["n_genes", "direction", "log2_fold_change", "log2_range", "q_value"]
    shown = shown.filter([*columns, "competitive_p_value", "significant", "driving_genes"])
    return shown.assign(similar_sets=shown.index.to_series().map(lambda n: [*copies.get(n, ())]))


def _answer(result: GeneSetTest, table: pd.DataFrame, title: str, fdr: float) -> str:
    tested, level = f"{counted(len(table), 'set')} of {title}", f"FDR {100 * fdr:g}%"
    n_found, n_distinct = table["significant"].sum(), len(_distinct(table))
    if not n_found:
        more = " more than the other genes" if (table["q_value"] <= fdr).any() else ""
        return f"None of the {tested} changes{more} at {level}."
    distinct = f" ({n_distinct:,} without redundant sets)" if n_distinct < n_found else ""
    verb = "is" if n_found == 1 else "are"
    answer = f"{n_found:,} of the {tested} {verb} significant at {level}{distinct}."
    ways = "" if "differs" in set(table["direction"]) else f" ({result.direction})"
    return f"{answer} Top sets{ways}: {_first(table, 3)}."


def _first(table: pd.DataFrame, most: int) -> str:
    ways = _distinct(table)["direction"].head(most).items()
    return "; ".join(str(name) if way == "differs" else f"{name} ({way})" for name, way in ways)


def _pictures(setting: Setting, result: GeneSetTest, best: pd.Index) -> list[Picture]:
    if best.empty:
        return []
    members, samples = result.membership, setting.dataset.X.index
    sets, genes = members.matrix[members.sets.get_indexer(best)], result.scores["position"]
    blocks = in_blocks(setting.without_batches().X.to_numpy(float))
    scores = np.hstack([scores_of(rows[:, genes], sets) for rows in blocks])
    return [
        Picture(
            "pathways",
            "The top sets, without redundant ones. Dot size shows the number of genes.",
            sets_size(len(best)),
            later("gene_sets", result, fdr=setting.fdr, top=_MOST_DOTS),
        ),
        Picture(
            "pathway_scores",
            "Each sample's ssGSEA score for those sets, standardised within each set. The sets "
            "were selected on these samples, so the pattern is not independent evidence.",
            sets_size(len(best)),
            later("set_scores", pd.DataFrame(scores.T, samples, best), setting.sides),
            folded=True,
        ),
        Picture(
            "pathway_barcodes",
            "Barcode plots: each line is one of a set's genes, at its rank among all genes. The "
            "driving genes are coloured.",
            sets_size(min(len(best), _MOST_BARCODES)),
            later("barcode", result, fdr=setting.fdr),
            folded=True,
        ),
    ]


def _overlaps(
    setting: Setting, genes: pd.DataFrame, column: str, universe: pd.DataFrame
) -> pd.DataFrame:
    choice = setting.gene_sets
    names = names_in_sets(universe, choice.collection)
    members = membership(choice.collection, names, *choice.sizes, choice.ignore_case)
    parts = {}
    for number, probes in genes.groupby(column).groups.items():
        found = overlaps(members, names[universe.index.isin(probes)]).query("q_value <= 0.05")
        is_leader = leaders(members, pd.Series("", found.index), _MOST_PER_LIST).isna()
        parts[number] = found[is_leader].head(_MOST_PER_LIST).drop(columns=["p_value", "q_value"])
    return pd.concat(parts, names=[column]).reset_index("set")
