"""The part of the section on genes that gives each of several contrasts its table and volcano."""

import re
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from microarray.core.errors import counted
from microarray.differential.compare import MethodComparison
from microarray.differential.contrasts import Contrasts
from microarray.report.content import HALF, WIDE, Picture, Section, later
from microarray.report.gene_lists import (
    count_of,
    first_genes,
    for_figures,
    level_in_words,
    listed_by,
    summary_of,
    table_of,
)
from microarray.report.setting import Setting

_MOST_IN_ANSWER = 6
_LONGEST_STEM = 60


def with_contrasts(section: Section, setting: Setting) -> Section:
    """The section of the overall test, with the contrasts if there are several."""
    if not (results := setting.contrasts):
        return section
    stems = dict(zip(results, _file_stems(results), strict=True))
    tables = {f"genes_{stems[name]}": table_of(own, setting) for name, own in results.items()}
    summaries = {
        name: {"table": f"genes_{stems[name]}.tsv", **summary_of(own)}
        for name, own in results.items()
    }
    caption = "Each contrast's list. Its table of all genes is named in the last column."
    return replace(
        section,
        answer=f"{_overall(section, setting)} {_answer(results)}",
        paragraphs=[*section.paragraphs, _paragraph(setting)],
        pictures=[*section.pictures[:2], *_pictures(results, stems), *section.pictures[2:]],
        tables=section.tables | tables,
        abridged={name: table[table["significant"]] for name, table in tables.items()},
        shown=[(_overview(results, stems), caption), *section.shown],
        summary=section.summary | {"contrasts": summaries},
        methods=f"{section.methods} {_methods(setting)}",
    )


def _file_stems(names: Iterable[str]) -> list[str]:
    """Names that any file system takes, and tells apart."""
    stems: dict[str, str] = {}
    for name in names:
        plain = name.replace(" - ", "_vs_") if name.count(" - ") == 1 else name
        stem = base = re.sub(r"(?:[^\w+-]|_)+", "_", plain).strip("_")[:_LONGEST_STEM]
        count = 1
        while stem.casefold() in stems:
            stem = f"{base}_{(count := count + 1)}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _overall(section: Section, setting: Setting) -> str:
    """An empty overall list must not seem to deny the contrasts' lists."""
    if setting.comparison.listed().any() or not any(
        c.listed().any() for c in setting.contrasts.values()
    ):
        return section.answer
    level = level_in_words(setting.criterion)
    return f"The overall test lists no gene {level}, but a single contrast can see more."


def _answer(results: Contrasts[MethodComparison]) -> str:
    counts = pd.Series({name: int(result.listed().sum()) for name, result in results.items()})
    withheld = [f"{name}, {count_of(r)}" for name, r in results.items() if r.n_withheld]
    chance = " A list is withheld where chance could have given it." if withheld else ""
    if not counts.any() and not withheld:
        return f"None of the {counted(len(counts), 'contrast')} lists a gene."
    if counts.any() and len(counts) <= _MOST_IN_ANSWER:
        each = (f"{name}, {count_of(result)}" for name, result in results.items())
        return f"By contrast: {'; '.join(each)}.{chance}"
    most = counts.idxmax()
    longest = [f"the longest is {most}, {count_of(results[str(most)])}"] if counts.any() else []
    parts = f"Contrasts with a list: {(counts > 0).sum()} of {len(counts)}", *longest
    return f"{'; '.join([*parts, *withheld[:_MOST_IN_ANSWER]])}.{chance}"


def _paragraph(setting: Setting) -> str:
    text = (
        "The table of genes is that of the overall test. Each contrast has a list of its own, "
        "which holds its error rate by itself. A gene that is in one list and not in another need "
        "not behave differently in the two: it may have just missed the bar."
    )
    if setting.options.contrast is not None:
        return text
    return (
        f"{text} Since no contrast was named, all pairs were compared, and their lists are "
        "presented only if the overall test finds genes."
    )


def _methods(setting: Setting) -> str:
    results = setting.contrasts
    which = (
        f"The contrasts {', '.join(results)}" if setting.options.contrast else "All pairs of groups"
    )
    ways = " or, depending on the sizes of its groups, by ".join(
        dict.fromkeys(listed_by(own) for own in results.values())
    )
    provided = "" if setting.options.contrast else ", provided that the overall test listed genes"
    return (
        f"{which} were tested in the same model, and each was given a list at "
        f"that level by {ways}{provided}."
    )


def _overview(results: Contrasts[MethodComparison], stems: dict[str, str]) -> pd.DataFrame:
    rows = {}
    for name, own in results.items():
        found = own.genes()
        rows[name] = {
            "listed": count_of(own),
            "up": int((found["log2_fold_change"] > 0).sum()),
            "down": int((found["log2_fold_change"] < 0).sum()),
            "first": first_genes(found),
            "file": f"genes_{stems[name]}.tsv",
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("contrast")


def _pictures(results: Contrasts[MethodComparison], stems: dict[str, str]) -> list[Picture]:
    light = {name: for_figures(own) for name, own in results.items()}
    volcanoes = [
        Picture(f"volcano_{stems[name]}", f"The contrast {name}.", HALF, later("volcano", own))
        for name, own in light.items()
    ]
    if len(results) < 2 or not any(own.listed().any() for own in results.values()):
        return volcanoes
    caption = (
        "How the contrasts' lists overlap (an UpSet plot). Each bar counts the genes that are in "
        "the lists dotted below it, and in no other."
    )
    size = WIDE[0], 2.9 + 0.22 * len(results)
    return [Picture("overlap", caption, size, later("overlap", light)), *volcanoes]
